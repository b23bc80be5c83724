import asyncio
import random

import pytest

from sabar.contracts.limits import MB
from sabar.runtime.hosting.memory_budget import SMALL_BYTES, MemoryBudget, MemoryLane, make_room


async def settle():
    for _ in range(5):
        await asyncio.sleep(0)


async def ask(lane, org, size):
    hold = lane.hold(org)
    task = asyncio.create_task(hold.grow(size))
    await settle()
    return hold, task


async def test_a_hold_larger_than_the_lane_passes_but_only_one_at_a_time():
    lane = MemoryLane(8 * MB)
    first, granted = await ask(lane, "a", 100 * MB)
    _, second = await ask(lane, "b", 100 * MB)
    assert (granted.done(), second.done()) == (True, False)
    first.release()
    await settle()
    assert second.done()


async def test_a_flood_leaves_room_for_small_holds_and_for_other_organisations():
    lane = MemoryLane(8 * MB)
    flood = [await ask(lane, "a", MB) for _ in range(50)]
    assert lane.waiting == 44
    assert (await ask(lane, "a", SMALL_BYTES))[1].done()
    assert (await ask(lane, "b", 2 * MB))[1].done()
    for _, task in flood:
        task.cancel()


async def test_organisations_take_turns():
    lane, order = MemoryLane(MB), []

    async def work(org):
        async with lane.hold(org, 2 * MB):
            order.append(org)
            await settle()

    await asyncio.gather(*(work(org) for org in "aaaaabbc"))
    assert "".join(order) == "abcabaaa"


async def test_a_full_lane_does_not_hold_up_another():
    budget = MemoryBudget(4 * MB)
    async with budget.requests.hold("a", 50 * MB), budget.runs.hold("a", 50 * MB):
        assert budget.runs.in_hand == 50 * MB


@pytest.mark.parametrize("seed", range(20))
async def test_holds_that_grow_or_are_cancelled_all_end_within_the_bound(seed):
    lane, dice, peaks = MemoryLane(8 * MB), random.Random(seed), []

    async def work():
        async with lane.hold(dice.choice("abc"), dice.randrange(2 * MB)) as hold:
            for size in sorted(dice.randrange(12 * MB) for _ in range(3)):
                await asyncio.sleep(0)
                await hold.grow(size)
                peaks.append(lane.in_hand)

    tasks = [asyncio.create_task(work()) for _ in range(60)]
    for task in dice.sample(tasks, 20):
        await asyncio.sleep(0)
        task.cancel()
    ends = await asyncio.wait_for(asyncio.gather(*tasks, return_exceptions=True), 10)
    assert not any(isinstance(end, Exception) for end in ends)
    assert ends.count(None) >= 40
    assert max(peaks) <= 20 * MB
    assert (lane.in_hand, lane.waiting) == (0, 0)


async def test_a_modest_hold_passes_its_own_organisations_flood():
    lane = MemoryLane(64 * MB)
    flood = [await ask(lane, "a", 20 * MB) for _ in range(10)]
    assert (await ask(lane, "a", MB))[1].done()
    for _, task in flood:
        task.cancel()


async def test_a_task_that_outlives_a_reading_holds_nothing():
    lane = MemoryLane(MB)
    async with lane.hold("b", 9 * MB):
        with lane.reading("a"):
            waiting = asyncio.create_task(make_room(2 * MB))
            await settle()
            late = asyncio.create_task(make_room(2 * MB))
    await asyncio.gather(waiting, late)
    assert lane.in_hand == 0
