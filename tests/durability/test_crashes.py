"""SIGKILL of every process, NATS and MongoDB included, with 50 runs in flight."""

import asyncio
import json
import shutil
from collections import Counter

import pytest

from tests.support.approvals import decide, pending
from tests.support.deployment import start
from tests.support.flows import answer_to, look_up_then_answer, order_help, question
from tests.support.tools import order
from tests.support.waiting import until

ORDERS = [f"A-{number}" for number in range(50)]
STAGES = ("first model call", "tool", "second model call")
WRITE = {"effect": "write", "approval": "never"}


class Trap:
    """Holds each run at one of its three calls, and counts every call that arrives."""

    def __init__(self, model, shop):
        self.stage = {order_id: STAGES[index % 3] for index, order_id in enumerate(ORDERS)}
        self.calls = Counter()
        self.held = set()
        self.open = asyncio.Event()
        model.script, shop.answer = self._model, self._shop

    async def _arrive(self, order_id, stage):
        self.calls[order_id, stage] += 1
        if self.stage[order_id] == stage:
            self.held.add(order_id)
            await self.open.wait()

    async def _model(self, seen):
        await self._arrive(json.loads(seen.user)["order"], STAGES[2 if seen.tool_results else 0])
        return look_up_then_answer(seen)

    async def _shop(self, received):
        await self._arrive(order(received)["id"], "tool")
        return order(received)


async def crash_mid_run(deployment, author, trap, lookup, *, wipe):
    await author.publish(order_help(hook={"respond": "accepted"}, lookup=lookup))
    accepted = [await author.hook("orders", json=question(order_id)) for order_id in ORDERS]
    assert {response.status_code for response in accepted} == {202}
    await until(lambda: len(trap.held) == len(ORDERS))

    deployment.kill()
    if wipe:
        shutil.rmtree(deployment.nats.store)
    trap.open.set()
    await asyncio.to_thread(start, deployment.nats, deployment.mongo, *deployment.services)
    runs = [await author.at_rest(response.json()["run_id"]) for response in accepted]
    return dict(zip(ORDERS, runs, strict=True))


@pytest.mark.parametrize("wipe", [False, True], ids=["store kept", "store deleted"])
@pytest.mark.parametrize("lookup", [{}, WRITE | {"idempotent": True}], ids=["read", "idempotent"])
async def test_every_run_finishes_and_only_the_call_that_was_cut_off_repeats(
    deployment, author, model, shop, lookup, wipe
):
    trap = Trap(model, shop)
    runs = await crash_mid_run(deployment, author, trap, lookup, wipe=wipe)
    assert {key: run["last_output"] for key, run in runs.items()} == {
        order_id: answer_to(order_id) for order_id in ORDERS
    }
    assert trap.calls == {
        (order_id, stage): 2 if trap.stage[order_id] == stage else 1
        for order_id in ORDERS
        for stage in STAGES
    }
    if lookup:
        keys = {(each.path, each.headers["idempotency-key"]) for each in shop.received}
        assert len(keys) == len({key for _, key in keys}) == len(ORDERS)


@pytest.mark.parametrize("wipe", [False, True], ids=["store kept", "store deleted"])
async def test_a_write_that_was_cut_off_is_not_repeated_until_a_person_says_so(
    deployment, author, model, shop, wipe
):
    trap = Trap(model, shop)
    runs = await crash_mid_run(deployment, author, trap, WRITE, wipe=wipe)
    assert {
        key: run["awaiting"][0]["kind"] if run["awaiting"] else run["last_output"]
        for key, run in runs.items()
    } == {
        order_id: "outcome" if trap.stage[order_id] == "tool" else answer_to(order_id)
        for order_id in ORDERS
    }
    assert {trap.calls[order_id, "tool"] for order_id in ORDERS} == {1}

    cut_off = runs[ORDERS[1]]["id"]
    await decide(author, await pending(author, cut_off), "retry")
    assert (await author.ended(cut_off))["last_output"] == answer_to(ORDERS[1])
    assert [trap.calls[ORDERS[1], stage] for stage in STAGES] == [1, 2, 1]
