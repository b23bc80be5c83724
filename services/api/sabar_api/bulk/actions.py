"""Cancel, retry or replace one run of a bulk job. Each is safe to repeat after a crash."""

from collections.abc import Iterator
from contextlib import contextmanager

from sabar.contracts.failures import SabarError, TooNew
from sabar.contracts.limits import Limits
from sabar.contracts.messages import CancelRun, RetryRun
from sabar.contracts.replacements import Skipped
from sabar.contracts.runs import RunSummary
from sabar.engine.machine.state import RunState
from sabar.runtime.runs.replacements.checks import DELETED, ReadRun, already_replaced, check_summary
from sabar.runtime.runs.replacements.replacer import Replacer
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.runs.weights import excess_of, weighed
from sabar.runtime.storage.bulk_jobs import StoredJob
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.workflows import Release, Workflows
from sabar_api.generations import Generations
from sabar_api.schedules import ScheduleBusy, ScheduleTurns


class NotYet(Exception):
    """The run stays on its job's list, to be looked at again."""


@contextmanager
def _as_skips() -> Iterator[None]:
    try:
        yield
    except ScheduleBusy:
        raise NotYet from None
    except Skipped:
        raise
    except (SabarError, TooNew) as error:
        if error.failure.code == "not_found":
            raise Skipped("gone", "The run has been erased") from None
        if error.failure.code == "unavailable":
            raise NotYet from None
        raise Skipped("unreadable", error.failure.message) from None


def _moved_on() -> Skipped:
    return Skipped("moved_on", "Someone else has retried the run meanwhile")


class RunActions:
    """`check` and `apply` raise `Skipped` for a run that is to be left as it is."""

    def __init__(
        self,
        summaries: Summaries,
        workflows: Workflows,
        generations: Generations,
        schedules: ScheduleTurns,
        replacer: Replacer,
        signaller: Signaller,
        limits: Limits,
    ) -> None:
        self._summaries = summaries
        self._workflows = workflows
        self._generations = generations
        self._schedules = schedules
        self._replacer = replacer
        self._checks = replacer.checks
        self._signaller = signaller
        self._limits = limits

    async def check(self, job: StoredJob, summary: RunSummary) -> set[str]:
        """Change nothing. Gives the nodes whose results would be kept though they have changed."""
        if job.action == "cancel":
            return set()
        with _as_skips():
            failed = await self._checks.read(job.org, summary.id)
            await self._check_retry(job, summary, failed)
            await self._schedules.check_retry(failed.head)
            if not job.latest:
                return set()
            release = await self._release(job, summary)
            return (await self._checks.check(failed, release, job.created_at)).kept_though_changed

    async def apply(self, job: StoredJob, run: str) -> None:
        with _as_skips():
            if job.action == "cancel":
                await self._cancel(job, run)
            else:
                await self._retry(job, await self._summaries.get(job.org, run))

    async def _cancel(self, job: StoredJob, run: str) -> None:
        if (await self._summaries.get(job.org, run)).status == "succeeded":
            raise Skipped("moved_on", "The run ended before it could be cancelled")
        cancel = CancelRun(org=job.org, run=run, id=f"{job.id}/{run}")
        state = await self._signaller.send_and_wait(cancel, lambda state: state.ended)
        if not state.ended:
            raise NotYet
        if state.status != "cancelled":
            raise Skipped("moved_on", "The run ended before it could be cancelled")

    async def _retry(self, job: StoredJob, summary: RunSummary) -> None:
        failed = await self._checks.read(job.org, summary.id)
        if await self._is_done(job, failed):
            return
        await self._check_retry(job, summary, failed)
        if job.latest:
            release = await self._release(job, summary)
            claim = self._schedules.claim_for_retry
            try:
                await self._replacer.replace(failed, release, job=job.id, before=claim)
            except Skipped as why:
                # A replica that was thought dead may be at work on this job too.
                if why.reason != "already_replaced" or not await self._is_done(
                    job, await self._checks.read(job.org, summary.id)
                ):
                    raise
        else:
            await self._schedules.claim_for_retry(failed.head)
            await self._send_retry(job, failed)

    async def _is_done(self, job: StoredJob, read: ReadRun) -> bool:
        """Whether this job has done it already, and was cut off before it could note that."""
        state, fact = read.head.state, read.survey.replaced
        if fact and fact.job == job.id:
            await self._replacer.finish(read)
            return True
        if job.latest or not _has_moved(job, state):
            return False
        return await self._summaries.replacements.was_retried_by(job.org, state.run, job.id)

    async def _check_retry(self, job: StoredJob, summary: RunSummary, failed: ReadRun) -> None:
        state = failed.head.state
        if state.replaced_by:
            raise already_replaced(state.replaced_by)
        check_summary(summary)
        if _has_moved(job, state):
            raise _moved_on()
        if await self._generations.is_deleted(job.org, summary.workflow, summary.id):
            raise Skipped("gone", DELETED)
        if excess := excess_of(await weighed(failed.head, self._limits), self._limits):
            raise excess
        if state.origin:  # Raises if a plug-in that it needs is gone, so no retry would be taken.
            await self._workflows.plan(job.org, state.origin.definition)
        if not job.latest:
            await self._checks.check_plain_retry(failed)

    async def _send_retry(self, job: StoredJob, failed: ReadRun) -> None:
        head, retries = failed.head, failed.head.state.retries
        org, run = job.org, head.state.run
        is_ours = await self._summaries.replacements.claim_retry(org, run, job.id, head.seq)
        # Sent even if another job has the run, since that one may be stopped before it sends.
        retry = RetryRun(org=org, run=run, id=f"{run}/retry/{retries}", retries=retries)
        state = await self._signaller.send_and_wait(
            retry, lambda state: state.retries != retries or bool(state.replaced_by), head
        )
        if state.retries == retries and not state.replaced_by:
            raise NotYet if state.status == "failed" else Skipped("gone", "The run has been erased")
        if state.retries == retries and state.replaced_by:
            await self._summaries.replacements.drop_retry(org, run, job.id)
            raise already_replaced(state.replaced_by)
        if not is_ours:
            raise _moved_on()

    async def _release(self, job: StoredJob, summary: RunSummary) -> Release:
        workflow = summary.workflow
        fixed = next((each for each in job.versions if each.workflow == workflow), None)
        if fixed is None:
            raise Skipped("does_not_fit", f"The workflow '{workflow}' has no published version")
        plan = await self._workflows.plan(job.org, fixed.definition)
        return Release(job.org, workflow, fixed.version, fixed.definition, plan, fixed.generation)


def _has_moved(job: StoredJob, state: RunState) -> bool:
    """Whether the run has been retried since the job was asked for."""
    return state.status != "failed" or (state.ended_at or 0) > job.created_at
