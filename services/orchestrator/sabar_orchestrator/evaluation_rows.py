"""Run an evaluation's rows, and store each one's scores and outputs once its run has ended."""

import asyncio
from contextlib import suppress

from pydantic_core import to_json

from sabar.contracts.evaluations import EvaluatedRow, Evaluation, RowStatus, Scorecard
from sabar.contracts.failures import SabarError, TooNew
from sabar.contracts.limits import Limits
from sabar.contracts.messages import CancelRun
from sabar.contracts.runs import ENDED
from sabar.contracts.scores import EvaluationTrial
from sabar.engine.definition.plan import Plan
from sabar.engine.evaluation.scorecard import ScorecardBuilder
from sabar.engine.machine.state import RunState
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.runs.speakers import speaker_of
from sabar.runtime.runs.start import RunRequest, RunStarter
from sabar.runtime.storage.evaluations import Evaluations, row_run_id
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.tables import Tables
from sabar.runtime.storage.workflows import Release

_ABANDONED_AT_ONCE = 100


class EvaluationRows:
    def __init__(
        self,
        evaluations: Evaluations,
        summaries: Summaries,
        log: RunLog,
        tables: Tables,
        starter: RunStarter,
        signaller: Signaller,
        limits: Limits,
    ) -> None:
        self._evaluations = evaluations
        self._summaries = summaries
        self._log = log
        self._tables = tables
        self._starter = starter
        self._signaller = signaller
        self._limits = limits

    async def advance(
        self, release: Release, evaluation: Evaluation, rows: list[EvaluatedRow]
    ) -> int:
        """Start, cancel or close each row's run as needed. Gives the number of rows closed."""
        id_ = evaluation.id
        # First, so that a cancel never takes a row that has a run for one that has none.
        if queued := [row.index for row in rows if row.status == "queued"]:
            await self._evaluations.mark_running(release.org, id_, queued)
        runs = {row_run_id(id_, row.index): row for row in rows}
        statuses = await self._summaries.statuses(release.org, list(runs))
        moves = (
            self._advance_row(release, evaluation, row, run, statuses.get(run))
            for run, row in runs.items()
        )
        return sum(await asyncio.gather(*moves))

    async def abandon(
        self, org: str, evaluation: Evaluation, status: RowStatus, card: Scorecard
    ) -> None:
        """Close every open row without the workflow's plan. A run that has ended keeps its own."""
        id_, store = evaluation.id, self._evaluations
        await store.close_queued(org, id_, status, card)
        while rows := await store.first_open(org, evaluation, _ABANDONED_AT_ONCE):
            runs = {row_run_id(id_, row.index): row for row in rows}
            statuses = await self._summaries.statuses(org, list(runs))
            for run, row in runs.items():
                with suppress(TooNew):  # Its log may be too new as well.
                    ended = statuses.get(run) in ENDED
                    if ended and await self._close(org, None, evaluation, row, run):
                        continue
                if run in statuses:
                    await self._cancel(org, run)
                await store.close_row(org, id_, row.index, status, card)

    async def _cancel(self, org: str, run: str) -> None:
        await self._signaller.send(CancelRun(org=org, run=run, id=f"{run}/cancel"))

    async def _advance_row(
        self,
        release: Release,
        evaluation: Evaluation,
        row: EvaluatedRow,
        run: str,
        status: str | None,
    ) -> bool:
        if status in ENDED:
            return await self._close(release.org, release.plan, evaluation, row, run)
        if evaluation.status == "cancelling" and status is None:
            card = Scorecard()
            await self._evaluations.close_row(
                release.org, evaluation.id, row.index, "cancelled", card
            )
        elif evaluation.status == "cancelling":
            await self._cancel(release.org, run)
        elif status is None:
            request = RunRequest(
                release,
                run,
                evaluation.trigger,
                {"body": row.cells | row.overwritten, "headers": {}, "query": {}},
                actor=evaluation.started_by,
                speaker=speaker_of(evaluation.started_by) if evaluation.started_by else None,
                trial=EvaluationTrial(evaluation=evaluation.id),
            )
            await self._starter.start("orchestrator", request)
        return False

    async def _close(
        self, org: str, plan: Plan | None, evaluation: Evaluation, row: EvaluatedRow, run: str
    ) -> bool:
        tally = ScorecardBuilder(RunState(org, run), plan)
        async for commit in self._log.read(org, run):
            for fact in commit.facts:
                tally.read(fact)
        status = tally.state.status
        if status not in ENDED or status == "waiting":
            return False  # Someone has retried it this very moment.
        card = await self._write_outputs(
            org, evaluation, row, tally.card(), failed=status == "failed"
        )
        await self._evaluations.close_row(org, evaluation.id, row.index, status, card)
        return True

    async def _write_outputs(
        self, org: str, evaluation: Evaluation, row: EvaluatedRow, card: Scorecard, *, failed: bool
    ) -> Scorecard:
        limits, table = self._limits, evaluation.table
        # An earlier evaluation's answer would pass for this one's.
        stale = row.overwritten.keys() & evaluation.outputs
        cells = (dict.fromkeys(stale) if failed and not card.refused else {}) | card.outputs
        try:
            if len(to_json(card.outputs)) > limits.max_table_row_bytes:
                raise limits.exceeded("max_table_row_bytes", "The row")
            if cells:
                await self._tables.write_cells(org, table, row.row, cells)
        except SabarError as error:
            return card.model_copy(update={"outputs": {}, "unwritten": error.failure.message})
        return card
