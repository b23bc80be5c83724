"""Taking an evaluation through its rows.

Its first open rows are those in progress, a row's run has a fixed id, and a row is closed once.
So every move can be repeated, and the lease only spares replicas the same work.
"""

import asyncio
from contextlib import suppress
from functools import partial

import structlog
from pydantic_core import to_json

from sabar.blocks.scoring import TableTrigger
from sabar.contracts.evaluations import EvaluatedRow, Evaluation, Scorecard
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import CancelRun, Message
from sabar.contracts.runs import ENDED
from sabar.contracts.scores import Trial
from sabar.engine.evaluation.estimates import totals_of
from sabar.engine.evaluation.scorecard import Tally
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.signals import keep_and_send
from sabar.runtime.runs.start import RunRequest, start_run
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.evaluations import HIDDEN, evaluation_of, run_for
from sabar.runtime.storage.workflows import Release

log = structlog.get_logger()

_RESCAN_SECONDS = 2
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5


class Evaluator:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._store = platform.evaluations
        self._lease = platform.settings.lease_seconds
        self._noticed = asyncio.Event()
        self._held: set[str] = set()

    def notice(self, _: Message) -> None:
        self._noticed.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._noticed.clear()
                while due := await retry_on_outage(partial(self._store.claim, self._lease)):
                    if due["_id"] not in self._held:
                        self._held.add(due["_id"])
                        tasks.create_task(self._hold(due))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._noticed.wait(), _RESCAN_SECONDS)

    async def _hold(self, claimed: Document) -> None:
        id_, pause = claimed["_id"], _SHORTEST_PAUSE
        stored: Document | None = claimed
        try:
            while stored:
                done = await retry_on_outage(partial(self.advance, stored))
                moved = done > stored.get("done", 0)
                pause = _SHORTEST_PAUSE if moved else min(pause * 1.5, _LONGEST_PAUSE)
                await asyncio.sleep(pause)
                stored = await retry_on_outage(partial(self._store.renew, id_, self._lease, done))
        except Exception:
            log.exception("an evaluation stalled, and will be taken up again", evaluation=id_)
        finally:
            self._held.discard(id_)

    async def advance(self, stored: Document) -> int:
        """One move. Gives the number of rows that are known to be done."""
        org, id_, store = stored["org"], stored["_id"], self._store
        if stored["status"] == HIDDEN:
            await store.delete(org, id_)
            return 0
        evaluation = evaluation_of(stored)
        definition, generation = stored["definition"], evaluation.generation
        plan = await self._platform.workflows.plan(org, definition)
        release = Release(
            org, evaluation.workflow, evaluation.version, definition, plan, generation
        )
        trigger, cancelled = plan.triggers[evaluation.trigger], evaluation.status == "cancelling"
        assert isinstance(trigger, TableTrigger)
        if cancelled:
            await store.cancel_queued(org, id_)
        rows = await store.first_open(org, evaluation, trigger.concurrency)
        if not rows:
            figures = [(row.status, row.card) for row in await store.figures(org, id_)]
            totals = await asyncio.to_thread(totals_of, evaluation.metrics, figures)
            await store.end(org, id_, totals, cancelled=cancelled)
            return 0
        closed = await _Move(self._platform, release, evaluation).make(rows)
        reached = rows[-1].index + 1 if len(rows) == trigger.concurrency else evaluation.rows
        return evaluation.done if cancelled else reached - len(rows) + closed


class _Move:
    def __init__(self, platform: Platform, release: Release, evaluation: Evaluation) -> None:
        self._platform = platform
        self._release = release
        self._evaluation = evaluation
        self._org = release.org

    async def make(self, rows: list[EvaluatedRow]) -> int:
        """Gives the number of rows that it closed."""
        platform, id_ = self._platform, self._evaluation.id
        # First, so that a cancel never takes a row that has a run for one that has none.
        if queued := [row.index for row in rows if row.status == "queued"]:
            await platform.evaluations.mark_running(self._org, id_, queued)
        runs = {run_for(id_, row.index): row for row in rows}
        query = {"_id": {"$in": list(runs)}}
        found = await platform.summaries.table.of(self._org).find(query, {"status": 1})
        statuses = {each["_id"]: each["status"] for each in found}
        moves = (self._tend(row, run, statuses.get(run)) for run, row in runs.items())
        return sum(await asyncio.gather(*moves))

    async def _tend(self, row: EvaluatedRow, run: str, status: str | None) -> bool:
        platform, evaluation = self._platform, self._evaluation
        if status in ENDED:
            return await self._close(row, run)
        if evaluation.status == "cancelling" and status is None:
            card = Scorecard()
            await platform.evaluations.close_row(
                self._org, evaluation.id, row.index, "cancelled", card
            )
        elif evaluation.status == "cancelling":
            await keep_and_send(platform, CancelRun(org=self._org, run=run, id=f"{run}/cancel"))
        elif status is None:
            request = RunRequest(
                self._release,
                run,
                evaluation.trigger,
                {"body": row.cells | row.overwritten, "headers": {}, "query": {}},
                actor=evaluation.started_by,
                trial=Trial(evaluation=evaluation.id),
            )
            await start_run(platform, "orchestrator", request)
        return False

    async def _close(self, row: EvaluatedRow, run: str) -> bool:
        tally = Tally(RunState(self._org, run), self._release.plan)
        async for commit in self._platform.log.read(self._org, run):
            for fact in commit.facts:
                tally.read(fact)
        status = tally.state.status
        if status not in ENDED or status == "waiting":
            return False  # Someone has retried it this very moment.
        card = await self._written(row, tally.card(), failed=status == "failed")
        await self._platform.evaluations.close_row(
            self._org, self._evaluation.id, row.index, status, card
        )
        return True

    async def _written(self, row: EvaluatedRow, card: Scorecard, *, failed: bool) -> Scorecard:
        limits, table = self._platform.settings, self._evaluation.table
        # An earlier evaluation's answer would pass for this one's.
        stale = row.overwritten.keys() & self._evaluation.outputs
        cells = (dict.fromkeys(stale) if failed and not card.refused else {}) | card.outputs
        try:
            if len(to_json(card.outputs)) > limits.max_table_row_bytes:
                raise limits.exceeded("max_table_row_bytes", "The row")
            if cells:
                await self._platform.tables.write_cells(self._org, table, row.row, cells)
        except SabarError as error:
            return card.model_copy(update={"outputs": {}, "unwritten": error.failure.message})
        return card
