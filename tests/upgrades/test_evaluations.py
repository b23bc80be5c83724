"""An evaluation whose workflow has a block that the orchestrator lacks."""

from datetime import UTC, datetime

import pytest

from sabar.contracts.evaluations import Evaluation
from sabar.contracts.tables import Row
from sabar.runtime.storage.evaluations import row_run_id
from sabar_orchestrator import evaluator, main
from tests.support import bare
from tests.support.bare import ORG, running, store_run
from tests.support.waiting import until

ID = "eval_1"
NODES = {
    "start": {"type": "evaluation_trigger", "table": "cases", "next": "step"},
    "step": {"type": "plugged", "values": {"a": 1}},
}


@pytest.fixture
async def store(platform, monkeypatch):
    """Three rows, of which the first has a run that a replica with the block began."""
    monkeypatch.setattr(evaluator, "_LEFT_SECONDS", 0.05)
    monkeypatch.setattr(evaluator, "_RESCAN_SECONDS", 0.05)
    monkeypatch.setattr(bare, "new_run_id", lambda: row_run_id(ID, 0))
    start, store = await store_run(platform, NODES, bulk=True), platform.evaluations
    evaluation = Evaluation(
        **dict.fromkeys(("label", "version", "totals", "started_by", "ended_at")),
        id=ID,
        workflow="flow",
        trigger="start",
        table="cases",
        columns=(),
        metrics=(),
        status="running",
        rows=3,
        done=0,
        created_at=datetime.now(UTC),
    )
    await store.reserve(ORG, ID)
    await store.add_rows(ORG, ID, 0, [Row.model_construct(id=n, cells={}) for n in "abc"], ())
    await store.mark_running(ORG, ID, [0])
    await store.begin(ORG, evaluation, start.origin.definition)
    return store


def having(store, field):
    async def check():
        evaluation = await store.get(ORG, ID)
        return getattr(evaluation, field) and evaluation

    return until(check)


async def test_it_says_why_it_waits_and_can_be_cancelled(platform, store):
    async def run_is_cancelled():
        run = row_run_id(ID, 0)
        return await platform.summaries.statuses(ORG, [run]) == {run: "cancelled"}

    async with running(*main.build(platform).loops):
        assert "plugged" in (await having(store, "stalled")).stalled.message
        await store.ask_to_cancel(ORG, ID)
        ended = await having(store, "ended_at")
        await until(run_is_cancelled)
    assert (ended.outcome, ended.totals.cancelled, ended.stalled) == ("cancelled", 3, None)


async def test_it_fails_with_the_reason_if_no_replica_takes_it(platform, store):
    platform.settings.upgrade_wait_seconds = 0.1
    async with running(*main.build(platform).loops):
        ended = await having(store, "ended_at")
    rows = await store.rows_at(ORG, ended, range(3))
    assert ended.outcome == "failed"
    assert [(row.status, "plugged" in row.error.message) for row in rows] == [("failed", True)] * 3


async def test_it_goes_on_once_a_replica_has_the_block(platform, store, monkeypatch):
    async with running(*main.build(platform).loops):
        await having(store, "stalled")
        monkeypatch.setitem(platform.catalog, "plugged", platform.catalog["set_state"])
        ended = await having(store, "ended_at")
    assert (ended.totals.succeeded, ended.stalled) == (3, None)
