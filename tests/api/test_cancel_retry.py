import asyncio

from aiohttp import web

from tests.support.flows import answer_to, look_up_then_answer, one_step, order_help, question
from tests.support.provider import Fail
from tests.support.user import ok, refusal
from tests.support.waiting import until


async def test_cancelling_hangs_up_on_the_model_and_runs_no_tool(author, model, shop):
    hung_up = asyncio.Event()

    async def stall(_):
        try:
            await asyncio.Future()
        finally:
            hung_up.set()

    model.script = stall
    await author.publish(order_help())
    run_id = (await author.start(question("A-1")))["id"]
    await until(lambda: model.requests)
    for _ in range(2):
        assert ok(await author.api.post(f"/runs/{run_id}/cancel"))["status"] == "cancelled"
    await until(hung_up.is_set)
    assert (await author.steps(run_id))["helper"]["status"] == "cancelled"
    assert shop.received == []
    assert refusal(await author.api.post(f"/runs/{run_id}/retry")) == (409, "conflict")


async def test_a_run_that_succeeded_is_neither_cancelled_nor_retried(author):
    await author.publish(order_help())
    run_id = (await author.run(question("A-1")))["id"]
    for action in ("cancel", "retry"):
        assert refusal(await author.api.post(f"/runs/{run_id}/{action}")) == (409, "conflict")


async def test_a_retry_goes_on_from_the_failed_call_on_the_same_version(author, model, shop):
    model.script = lambda seen: Fail(400) if seen.tool_results else look_up_then_answer(seen)
    await author.publish(order_help())
    failed = await author.run(question("A-1"))
    assert (failed["error"]["code"], failed["error"]["node"]) == ("provider_rejected", "helper")
    await author.publish(order_help(mini={"model": "another"}))

    model.script = look_up_then_answer
    await asyncio.gather(*(author.api.post(f"/runs/{failed['id']}/retry") for _ in range(3)))
    run = await author.ended(failed["id"])
    assert (run["last_output"], run["version"], run["error"]) == (answer_to("A-1"), 1, None)
    assert [seen.model for seen in model.requests] == ["gpt-5.4-mini"] * 3
    assert len(shop.received) == 1
    await until(lambda: author.runs(status="succeeded"))


async def test_every_try_of_a_write_carries_the_same_idempotency_key(author, shop):
    shop.answer = lambda _: web.Response(status=503 if len(shop.received) < 4 else 200)
    retry = {"times": 1, "delay": 0}
    await author.publish(
        one_step(type="http", connection="shop", method="POST", url="/", retry=retry)
    )
    failed = await author.run()
    assert (failed["status"], len(shop.received)) == ("failed", 2)
    await author.api.post(f"/runs/{failed['id']}/retry")
    assert (await author.ended(failed["id"]))["status"] == "succeeded"
    await author.run()
    keys = [received.headers["idempotency-key"] for received in shop.received]
    assert keys[:4] == [keys[0]] * 4
    assert keys[4] != keys[0]
