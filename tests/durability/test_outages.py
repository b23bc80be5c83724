"""NATS or MongoDB going away under a Sabar that stays up, and Sabar stopping under load."""

import asyncio
import os
import shutil
import signal

import pytest

from tests.support.flows import answer_to, look_up_then_answer, order_help, question
from tests.support.provider import Fail
from tests.support.user import refusal
from tests.support.waiting import until


def held_until(event):
    async def script(seen):
        await event.wait()
        return look_up_then_answer(seen)

    return script


async def test_without_mongodb_a_webhook_gets_503_and_runs_in_flight_wait(
    deployment, author, model
):
    model.script = held_until(release := asyncio.Event())
    await author.publish(order_help(hook={"respond": "accepted"}))
    run_id = (await author.hook("orders", json=question("A-1"))).json()["run_id"]
    await until(lambda: model.requests)

    deployment.mongo.kill()
    release.set()
    for _ in range(2):  # While the route is still cached, and after.
        response = await author.hook("orders", json=question("A-2"))
        assert refusal(response) == (503, "unavailable")
    assert response.headers["retry-after"]
    assert (await author.anonymous.get("/healthz")).status_code == 200
    assert "MongoDB" in (await author.anonymous.get("/readyz")).json()["detail"]

    await asyncio.to_thread(deployment.mongo.start)
    assert (await author.ended(run_id))["last_output"] == answer_to("A-1")
    assert len(model.requests) == 2
    assert [run["id"] for run in await author.runs()] == [run_id]


async def test_a_mongodb_that_hangs_gives_503_too(deployment, author):
    await author.publish(order_help(hook={"respond": "accepted"}))
    os.kill(deployment.mongo.pid, signal.SIGSTOP)
    assert refusal(await author.hook("orders", json=question("A-1"))) == (503, "unavailable")


@pytest.mark.parametrize("wipe", [False, True], ids=["store kept", "store deleted"])
async def test_without_nats_runs_and_cancels_are_stored_and_happen_later(
    deployment, author, model, wipe
):
    model.script = held_until(release := asyncio.Event())
    await author.publish(order_help(hook={"timeout": 0.1}))
    doomed = (await author.hook("orders", json=question("A-0"))).json()["run_id"]
    await until(lambda: model.requests)

    deployment.nats.kill()
    waited_for = await author.hook("orders", json=question("A-1"))
    assert waited_for.status_code == 202
    bulk = await author.start(question("A-2"), "flow")
    assert (await author.api.post(f"/runs/{doomed}/cancel")).status_code == 202
    assert "NATS" in (await author.anonymous.get("/readyz")).json()["detail"]

    if wipe:
        shutil.rmtree(deployment.nats.store)
    await asyncio.to_thread(deployment.nats.start)
    assert (await author.ended(doomed))["status"] == "cancelled"
    release.set()
    assert (await author.ended(waited_for.json()["run_id"]))["last_output"] == answer_to("A-1")
    assert (await author.ended(bulk["id"]))["last_output"] == answer_to("A-2")


async def test_a_backoff_timer_and_a_hold_outlive_every_process(deployment, author, model):
    model.script = lambda _: Fail(429, retry_after=3)
    await author.publish(order_help(helper={"timeout": 120}))
    await author.publish(order_help(hook={"path": "held"}), "held")
    runs = [(await author.start(question("A-1"), name))["id"] for name in ("flow", "held")]
    for run_id, waits in zip(runs, ("step.paused", "step.waiting"), strict=True):
        async for _, kind, _ in author.events(run_id):
            if kind == waits:
                break
    deployment.kill()
    model.script = look_up_then_answer
    for process in (deployment.nats, deployment.mongo, *deployment.services):
        await asyncio.to_thread(process.start)
    for run_id in runs:
        assert (await author.ended(run_id))["last_output"] == answer_to("A-1")


async def test_sigterm_lets_calls_in_flight_finish_so_none_is_repeated(deployment, author, model):
    model.script = held_until(release := asyncio.Event())
    await author.publish(order_help())
    runs = [await author.start(question(f"A-{number}")) for number in range(5)]
    await until(lambda: len(model.requests) == 5)

    process = deployment.services[0]
    process.ask_to_stop()
    await until(lambda: "draining" in deployment.logs())
    release.set()
    await asyncio.to_thread(process.wait_stopped)
    assert process.ending == "exited with status 0"

    await asyncio.to_thread(process.start)
    assert {(await author.ended(run["id"]))["status"] for run in runs} == {"succeeded"}
    assert len(model.requests) == 10
