"""Take an evaluation through its rows.

Its first open rows are those in progress, a row's run has a fixed id, and a row is closed once.
So every move can be repeated, and the lease only spares replicas the same work.
"""

import asyncio
import time
from contextlib import suppress
from functools import partial

import structlog
from cachetools import TTLCache

from sabar.blocks.scoring import TableTrigger
from sabar.contracts.evaluations import Evaluation, Scorecard
from sabar.contracts.failures import TooNew
from sabar.contracts.messages import Message
from sabar.contracts.runs import RunError
from sabar.engine.evaluation.estimates import totals_of
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.evaluations import HIDDEN, Evaluations, evaluation_of
from sabar.runtime.storage.workflows import Release, Workflows
from sabar_orchestrator.evaluation_rows import EvaluationRows

log = structlog.get_logger()

_RESCAN_SECONDS = 2
_LEFT_SECONDS = 5
"""Longer than a rescan, so that every other replica gets its turn."""
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5


class Evaluator:
    def __init__(
        self,
        evaluations: Evaluations,
        workflows: Workflows,
        rows: EvaluationRows,
        lease_seconds: float,
        upgrade_wait_seconds: float,
    ) -> None:
        self._workflows = workflows
        self._rows = rows
        self._store = evaluations
        self._lease = lease_seconds
        self._upgrade_wait = upgrade_wait_seconds
        self._left: TTLCache[str, bool] = TTLCache(10_000, _LEFT_SECONDS)
        """The evaluations that need something that this replica lacks."""
        self._noticed = asyncio.Event()
        self._held: set[str] = set()

    def notice(self, _: Message) -> None:
        self._noticed.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._noticed.clear()
                while due := await retry_on_outage(self._claim):
                    if due["_id"] not in self._held:
                        self._held.add(due["_id"])
                        tasks.create_task(self._serve(due))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._noticed.wait(), _RESCAN_SECONDS)

    async def _claim(self) -> Document | None:
        return await self._store.claim(self._lease, avoid=self._left)

    async def _serve(self, claimed: Document) -> None:
        id_ = claimed["_id"]
        try:
            try:
                await self._drive(claimed)
            except TooNew as error:
                if not claimed.get("stalled"):
                    reason = str(error)
                    log.warning(
                        "left an evaluation to another replica", evaluation=id_, reason=reason
                    )
                self._left[id_] = True
                await retry_on_outage(partial(self._leave, id_, error))
        except Exception:
            log.exception("an evaluation stalled, and will be taken up again", evaluation=id_)
        finally:
            self._held.discard(id_)

    async def _drive(self, claimed: Document) -> None:
        id_, pause = claimed["_id"], _SHORTEST_PAUSE
        stored: Document | None = claimed
        while stored:
            done = await retry_on_outage(partial(self.advance, stored))
            moved = done > stored.get("done", 0)
            pause = _SHORTEST_PAUSE if moved else min(pause * 1.5, _LONGEST_PAUSE)
            await asyncio.sleep(pause)
            stored = await retry_on_outage(partial(self._store.renew, id_, self._lease, done))

    async def _leave(self, id_: str, error: TooNew) -> None:
        """Leave it to another replica, or end it if it is cancelled or has waited too long."""
        reason = RunError(code=error.failure.code, message=error.failure.message)
        if (stored := await self._store.leave(id_, reason)) is None:
            return
        org, evaluation = stored["org"], evaluation_of(stored)
        if evaluation.status == "cancelling":
            await self._rows.abandon(org, evaluation, "cancelled", Scorecard())
        elif time.time() - stored["stalled_at"] >= self._upgrade_wait:
            log.error("no replica took an evaluation", evaluation=id_, reason=reason.message)
            await self._rows.abandon(org, evaluation, "failed", Scorecard(error=reason))
        else:
            return
        await self._end(org, evaluation)

    async def _end(self, org: str, evaluation: Evaluation) -> None:
        figures = [(row.status, row.card) for row in await self._store.figures(org, evaluation.id)]
        totals = await asyncio.to_thread(totals_of, evaluation.metrics, figures)
        await self._store.end(
            org, evaluation.id, totals, cancelled=evaluation.status == "cancelling"
        )

    async def advance(self, stored: Document) -> int:
        """Make one move. Gives the number of rows that are known to be done."""
        org, id_, store = stored["org"], stored["_id"], self._store
        if stored["status"] == HIDDEN:
            await store.delete(org, id_)
            return 0
        evaluation = evaluation_of(stored)
        definition, generation = stored["definition"], evaluation.generation
        plan = await self._workflows.plan(org, definition)
        release = Release(
            org, evaluation.workflow, evaluation.version, definition, plan, generation
        )
        trigger, cancelled = plan.triggers[evaluation.trigger], evaluation.status == "cancelling"
        assert isinstance(trigger, TableTrigger)
        if cancelled:
            await store.close_queued(org, id_, "cancelled", Scorecard())
        rows = await store.first_open(org, evaluation, trigger.concurrency)
        if not rows:
            await self._end(org, evaluation)
            return 0
        closed = await self._rows.advance(release, evaluation, rows)
        reached = rows[-1].index + 1 if len(rows) == trigger.concurrency else evaluation.rows
        return evaluation.done if cancelled else reached - len(rows) + closed
