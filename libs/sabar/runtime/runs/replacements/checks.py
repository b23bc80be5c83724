"""Read a failed run, and check that it and its children can go on without repeating a write."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.replacements import Skipped
from sabar.contracts.runs import RunSummary
from sabar.engine.definition.plan import Plan
from sabar.engine.machine.calls import ChildRunCall
from sabar.engine.machine.state import RunState
from sabar.engine.replacements.fit import unfit
from sabar.engine.replacements.outcomes import check_outcomes
from sabar.engine.replacements.survey import Survey
from sabar.engine.replacements.takeover import Takeover
from sabar.runtime.hosting.heavy_work import computed
from sabar.runtime.storage.cut_off_writes import CutOffWrites
from sabar.runtime.storage.run_log import Head, RunLog
from sabar.runtime.storage.summaries import Summaries, new_run_id
from sabar.runtime.storage.workflows import Release, Workflows

DELETED = "The run's workflow has been deleted"


@dataclass(frozen=True)
class ReadRun:
    head: Head
    survey: Survey


def already_replaced(by: str) -> Skipped:
    return Skipped("already_replaced", "Another run has already replaced this one", by)


def check_summary(summary: RunSummary) -> None:
    """Raise for a run that goes on only as part of something else."""
    if summary.replaced_by:
        raise already_replaced(summary.replaced_by)
    if summary.parent:
        raise Skipped("child_run", "A child run goes on with its parent", summary.parent)
    if summary.evaluation:
        raise Skipped("trial", "The run is a row of an evaluation. Start the evaluation again")


class ReplacementChecks:
    def __init__(
        self,
        summaries: Summaries,
        log: RunLog,
        workflows: Workflows,
        writes: CutOffWrites,
        limits: Limits,
    ) -> None:
        self._summaries = summaries
        self._log = log
        self._workflows = workflows
        self._writes = writes
        self._limits = limits

    async def read(self, org: str, run: str) -> ReadRun:
        head = Head(RunState(org, run))
        survey = Survey(head.state)
        async for commit in self._log.read(org, run):
            for fact in commit.facts:
                survey.read(fact)
            head = head.after(commit, survey.state)
        return ReadRun(head, survey)

    async def check(
        self, failed: ReadRun, release: Release, now: float, *, forestall: bool = False
    ) -> Takeover:
        """Raise `Skipped` unless a run can go on under `release`. See `CutOffWrites`."""
        state, origin = failed.head.state, failed.head.state.origin
        if state.replaced_by:
            raise already_replaced(state.replaced_by)
        if state.status != "failed":
            raise Skipped("moved_on", "The run is no longer a failed one")
        if origin is None:
            raise Skipped("does_not_fit", "The run failed before it began. Retry it as it is")
        if origin.fork or origin.trial:
            raise Skipped("trial", "The run is a fork or a trial. Fork it on the draft instead")
        if origin.generation != release.generation:
            raise Skipped("gone", DELETED)
        takeover = await self.takeover(failed, release.plan, now, forestall=forestall)
        for each in takeover.steps:
            if call := takeover.children.get(each.step):
                child = new_run_id(state.first_run, call.id)
                await self._check_child(state.org, child, call.node, changed=each.changed)
        return takeover

    async def check_plain_retry(self, failed: ReadRun) -> None:
        """Raise `Skipped` if a retry on the run's own version could repeat a write."""
        state, survey = failed.head.state, failed.survey
        check_outcomes(survey)
        for step in (state.steps[id_] for id_ in state.open):
            sent = survey.sent_by(step)
            if not (sent and isinstance(sent.call, ChildRunCall)):
                continue
            child = await self._latest(state.org, new_run_id(state.first_run, sent.call.id))
            if child.head.state.status == "cancelled":  # A retry would start it afresh.
                raise _stopped(sent.call.node, child.head.state.run)
            if child.head.state.status == "failed":
                with _in_child(sent.call.node, child.head.state.run):
                    await self.check_plain_retry(child)

    async def takeover(
        self, failed: ReadRun, plan: Plan, now: float, *, forestall: bool = False
    ) -> Takeover:
        state = failed.head.state
        assert state.origin is not None
        old = await self._workflows.plan(state.org, state.origin.definition)
        results = await self._writes.results(state, forestall=forestall)
        work = partial(Takeover, failed.survey, old, plan, results, self._limits, now)
        return await computed(state.org, work)

    async def published(self, org: str, workflow: str) -> Release:
        try:
            document = await self._workflows.get(org, workflow, {"draft": 0})
        except SabarError:
            raise Skipped("gone", DELETED) from None
        if "published" not in document:
            raise Skipped("does_not_fit", f"The workflow '{workflow}' has no published version")
        return await self._workflows.release(document)

    async def _latest(self, org: str, run: str) -> ReadRun:
        found = await self.read(org, run)
        while found.head.state.replaced_by:
            found = await self.read(org, found.head.state.replaced_by)
        return found

    async def _check_child(self, org: str, run: str, node: str, *, changed: bool) -> None:
        """Its parent's replacement will take its result, or replace it in turn."""
        child = await self._latest(org, run)
        state = child.head.state
        if child.head.seq == 0 and not await self._summaries.is_written(org, state.run):
            return
        if not state.ended:
            message = f"The child run of '{node}' is still at work. Try again once it has ended"
            raise Skipped("still_at_work", message, state.run)
        if changed:
            if state.writes or child.survey.has_children:
                raise unfit(f"'{node}' has changed, and a new child run would repeat its writes")
        elif state.status == "cancelled" or state.origin is None:
            raise _stopped(node, state.run)
        elif state.status == "failed":
            with _in_child(node, state.run):
                release = await self.published(org, state.origin.workflow)
                await self.check(child, release, time.time())


def _stopped(node: str, child: str) -> Skipped:
    message = f"The child run of '{node}' was stopped, and cannot go on"
    return Skipped("child_run", message, child)


@contextmanager
def _in_child(node: str, child: str) -> Iterator[None]:
    try:
        yield
    except Skipped as why:
        message = f"The child run of '{node}' cannot go on. {why.cause}"
        raise Skipped(why.reason, message, why.run or child) from None
