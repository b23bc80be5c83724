"""Find the workflows that fail, are silent, or have a backlog."""

from collections import Counter
from dataclasses import dataclass

from sabar.contracts.alerts import Backlog, FailureRate, Silence
from sabar.runtime.storage.alerts.incidents import Problem
from sabar.runtime.storage.alerts.vitals import MOST_FAILURES, MOST_QUEUED, RunVitals
from sabar_approval.alerts.watch import Watch, screen

_ENDS_AT = 0.5
"""The share of its limit under which a problem has passed, so that it does not flap."""
_UNPROVEN_SECONDS = 25 * 3600
"""Long enough for a daily run to show whether it still fails."""


@dataclass(frozen=True)
class RunConditions:
    vitals: RunVitals

    async def failure_rate(self, watch: Watch, limits: FailureRate) -> list[Problem]:
        survey, known = watch.survey, {each.workflow: each for each in watch.known()}
        names, since = survey.watched_by(watch.stored), survey.now - limits.window
        failing = await survey.once(self.vitals.failing, survey.org, survey.watched, since)
        found = [
            await self._failures(watch, limits, name, known.get(name))
            for name in names
            if name in failing or name in known
        ]
        return [each for each in found if each]

    async def _failures(
        self, watch: Watch, limits: FailureRate, workflow: str, known: Problem | None
    ) -> Problem | None:
        survey, since = watch.survey, watch.survey.now - limits.window
        runs = survey.runs_of(workflow)
        failures = await survey.once(self.vitals.failures, runs, since)
        if not failures:
            # An empty window shows nothing. Only a success shows that it works again.
            if not known or known.well_since or survey.now - known.seen_at > _UNPROVEN_SECONDS:
                return None
            return None if await self.vitals.successes(runs, known.seen_at, 0) else known
        failed, level = len(failures), limits.threshold * (_ENDS_AT if known else 1)
        since = failures[-1].ended_at if failed == MOST_FAILURES else since
        ended = failed + await survey.once(self.vitals.successes, runs, since, failed / level)
        if failed / ended < level or (not known and ended < limits.least_runs):
            return None
        [((code, node), _)] = Counter((each.code, each.node) for each in failures).most_common(1)
        share = f"Of the last {ended:,} runs, {failed:,} failed"
        if failed == 1:
            share = (
                f"Of the last {ended:,} runs, one failed" if ended > 1 else "Its last run failed"
            )
        usual = f"The main error is '{code}'"
        if node:
            usual = f"The main error is '{code}', at the node '{node}'"
        began = min(each.created_at for each in failures)
        return watch.symptom(
            workflow,
            f"{share}. {usual}",
            title=f"Runs of '{workflow}' are failing",
            path=screen("/runs", workflow=workflow, status="failed", since=began),
            since=failures[-1].ended_at,
            seen_at=failures[0].ended_at,
        )

    async def silence(self, watch: Watch, limits: Silence) -> list[Problem]:
        survey, workflow, known = watch.survey, watch.stored.rule.workflow, watch.known()
        runs = survey.runs_of(workflow)
        last = survey.latest(key := f"{limits.of}/{workflow or ''}/{runs.generation}")
        if survey.now - (last or 0) > min(limits.after / 2, 3600):
            read = self.vitals.last_start if limits.of == "runs" else self.vitals.last_success
            last = survey.latest(key, await survey.once(read, runs))
        since = last or watch.stored.watching_since
        if survey.now - max(since, 0 if known else survey.resumed_at(workflow)) < limits.after:
            return []
        return [
            watch.symptom(
                workflow,
                "No run has started" if limits.of == "runs" else "No run has succeeded",
                title=f"The workflow '{workflow}' is silent"
                if workflow
                else "All workflows are silent",
                path=screen("/runs", workflow=workflow),
                since=since,
            )
        ]

    async def backlog(self, watch: Watch, limits: Backlog) -> list[Problem]:
        survey, known = watch.survey, {each.workflow for each in watch.known()}
        names = survey.watched_by(watch.stored)
        queuing = await survey.once(self.vitals.queuing, survey.org, survey.watched)
        found = [
            await self._queue(watch, limits, name, is_known=name in known)
            for name in names
            if name in queuing
        ]
        return [each for each in found if each]

    async def _queue(
        self, watch: Watch, limits: Backlog, workflow: str, *, is_known: bool
    ) -> Problem | None:
        survey, level = watch.survey, _ENDS_AT if is_known else 1
        runs = survey.runs_of(workflow)
        if (oldest := await survey.once(self.vitals.oldest_queued, runs)) is None:
            return None
        waited = survey.now - max(oldest, 0 if is_known else survey.resumed_at(workflow))
        is_old = limits.age is not None and waited >= limits.age * level
        if not (is_old or limits.size):
            return None
        size = await survey.once(self.vitals.count_queued, runs)
        # What a pause has left is no news, so its size counts once those runs have started.
        is_left_over = not is_known and oldest < survey.resumed_at(workflow)
        if not is_old and (is_left_over or size < (limits.size or 0) * level):
            return None
        message = f"{size:,} runs are waiting to start" if size > 1 else "A run is waiting to start"
        if size == MOST_QUEUED:
            message = f"At least {size:,} runs are waiting to start"
        return watch.symptom(
            workflow,
            message,
            title=f"The workflow '{workflow}' has a backlog",
            path=screen("/runs", workflow=workflow, status="queued"),
            since=oldest,
        )
