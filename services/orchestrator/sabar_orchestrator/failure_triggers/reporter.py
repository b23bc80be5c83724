"""Start one run for each failure and each trigger that watches it, however often it is told."""

from dataclasses import dataclass
from datetime import UTC, datetime

import structlog
from pydantic import HttpUrl
from yarl import URL

from sabar.contracts.alerts import FailedRun
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import Origin
from sabar.contracts.runs import RunSummary
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.runs.start import RunRequest, RunStarter
from sabar.runtime.storage.alerts.checks import AlertChecks
from sabar.runtime.storage.failure_reports import FailureReports
from sabar.runtime.storage.summaries import Summaries, new_run_id
from sabar.runtime.storage.tombstones import Tombstones
from sabar_orchestrator.failure_triggers.lineage import Lineage
from sabar_orchestrator.failure_triggers.watchers import FailureWatchers, Watcher

log = structlog.get_logger()

WITHHELD = "The message is left out, as the workflow masks data. Open the run to read it"


@dataclass(frozen=True, kw_only=True)
class FailureReporter:
    watchers: FailureWatchers
    lineage: Lineage
    summaries: Summaries
    tombstones: Tombstones
    reports: FailureReports
    checks: AlertChecks
    starter: RunStarter
    public_url: HttpUrl | None

    async def report(self, state: RunState, origin: Origin | None) -> None:
        """Call it before the summary shows the failure, which marks it as reported."""
        if origin and origin.version is not None and not origin.trial:
            await retry_on_outage(lambda: self._report(state, origin))

    async def _report(self, state: RunState, origin: Origin) -> None:
        org, is_child = state.org, bool(origin.ancestors)
        watchers = await self.watchers.of(org)
        watchers = [w for w in watchers if w.trigger.watches(origin.workflow, is_child=is_child)]
        if not watchers or not (summary := await self._unreported(state)):
            return
        if await self.tombstones.is_deleted(org, origin.workflow, origin.generation):
            return
        if await self.lineage.comes_from_a_failure(org, origin, await self.checks.mark(org)):
            return
        failed = await self._event(state, origin, summary)
        event = {"body": failed.model_dump(), "headers": {}, "query": {}}
        for watcher in watchers:
            try:
                await self._start(watcher, state, origin, event)
            except SabarError as error:  # It must hold up neither the others nor the failed run.
                about = {"workflow": watcher.release.name, "code": error.failure.code}
                log.error("a failure started no run", run_id=state.run, **about)

    async def _unreported(self, state: RunState) -> RunSummary | None:
        """A late message for an old failure must not reach a trigger that was published since."""
        try:
            summary = await self.summaries.get(state.org, state.run)
        except SabarError:
            return None
        shown, ended_at = summary.ended_at, state.ended_at or 0
        return None if shown and shown.timestamp() > ended_at - 1e-3 else summary

    async def _event(self, state: RunState, origin: Origin, summary: RunSummary) -> FailedRun:
        failure = state.failure
        assert failure is not None
        assert origin.version is not None
        is_masked = await self.lineage.may_quote_masked(state.org, origin, failure.message)
        page = self.public_url and URL(str(self.public_url)) / "runs" / state.run
        return FailedRun(
            run=state.run,
            workflow=origin.workflow,
            version=origin.version,
            code=failure.code,
            message=WITHHELD if is_masked else failure.message,
            node=failure.node,
            tags=summary.tags,
            link=str(page % {"org": state.org}) if page else None,
            failed_at=f"{datetime.fromtimestamp(state.ended_at or 0, UTC):%Y-%m-%dT%H:%M:%SZ}",
            retries=state.retries,
        )

    async def _start(
        self, watcher: Watcher, state: RunState, origin: Origin, event: dict[str, Json]
    ) -> None:
        org, trigger = state.org, (watcher.release.key, watcher.node)
        run = new_run_id(org, *trigger, state.run, str(state.retries))
        if period := watcher.trigger.once_per:
            body = event["body"]
            cause = new_run_id(*trigger, origin.workflow_key, body["node"] or "", body["code"])
            if not await self.reports.take_period(org, cause, run, state.ended_at or 0, period):
                return
        # Past the limit of its backlog too: nobody could send the event again.
        request = RunRequest(watcher.release, run, watcher.node, event, bulk=True)
        await self.reports.note(org, state.run, run)
        await self.starter.start("orchestrator", request)
