"""Passes under one memory key, across replicas and a crash."""

import asyncio

from tests.orchestrator.test_memory_turns import awa, keyed, slow_on, stored
from tests.orchestrator.test_remembering import asked
from tests.support.chats import Gate
from tests.support.user import User
from tests.support.waiting import until


async def test_each_pass_reads_all_earlier_ones_though_a_replica_dies(deployment, author, model):
    model.script = slow_on("0", gate := Gate())
    first, second = deployment.services[0], deployment.all_in_one()
    await author.publish(keyed())
    runs = [await author.start(awa("0"))]
    await until(lambda: gate.reached)
    await asyncio.to_thread(second.start)
    async with User(second.url, deployment.admin_key, org=author.org) as elsewhere:
        senders = enumerate((author, elsewhere) * 8, 1)
        runs += await asyncio.gather(*(user.start(awa(str(n))) for n, user in senders))
        gate.set()
        await until(lambda: len(model.requests) >= 4)
        first.kill()
        for run in runs:
            assert (await elsewhere.ended(run["id"]))["status"] == "succeeded"
        order = await stored(elsewhere)
    assert sorted(order, key=int) == [str(n) for n in range(17)]
    for seen in model.requests:
        assert asked(seen) == order[: order.index(seen.user) + 1]
