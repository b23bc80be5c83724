from sabar.contracts.limits import MB
from sabar.runtime.hosting.memory_budget import MemoryLane
from sabar.runtime.storage.summaries.scheduling import backlog_of
from sabar_orchestrator.admission import Admission
from tests.engine.simulation import set_state, start
from tests.support.bare import ORG, store_run


async def test_large_starts_are_read_one_at_a_time_if_each_fills_the_memory(
    platform, replica, monkeypatch
):
    platform.memory_budget.runs = MemoryLane(MB)
    nodes = {"start": start("a"), "a": set_state({})}
    runs = [(await store_run(platform, nodes, "x" * MB, bulk=True)).run for _ in range(4)]
    start_of, append, order = platform.summaries.start_of, platform.log.append, []

    async def reading(document):
        read = await start_of(document)
        order.append("read")
        return read

    async def appending(*arguments):
        head = await append(*arguments)
        order.append("logged")
        return head

    monkeypatch.setattr(platform.summaries, "start_of", reading)
    monkeypatch.setattr(platform.log, "append", appending)
    await Admission(platform.summaries, replica(), platform.bus, 10).admit(backlog_of(ORG, "flow"))
    assert order == ["read", "logged"] * 4
    assert set((await platform.summaries.statuses(ORG, runs)).values()) == {"succeeded"}
