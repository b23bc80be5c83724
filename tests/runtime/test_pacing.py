import asyncio

from sabar.contracts.limits import MB
from sabar.runtime.hosting.pacing import Pacer


async def test_small_work_gets_turns_of_the_loop_between_any_two_long_steps():
    pacer, order = Pacer(), []

    async def large():
        await pacer.give_way(10 * MB)
        order.append("L")

    steps = asyncio.gather(large(), large(), large())
    while not steps.done():
        await pacer.give_way(1000)
        order.append("s")
        await asyncio.sleep(0)
    assert order.count("L") == 3
    assert "LL" not in "".join(order)
