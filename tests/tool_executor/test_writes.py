"""What a run is told when a call does not come back whole."""

import asyncio

import pytest

from tests.support.flows import one_step
from tests.support.tools import ToolServer

AGAIN = {"retry": {"times": 1, "delay": 0}, "timeout": 0.5}


def hang_up(received):
    received.request.transport.abort()


def never_answer(_):
    return asyncio.Future()


@pytest.mark.parametrize("answer", [hang_up, never_answer])
@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
async def test_a_write_without_an_answer_is_sent_once_and_its_outcome_is_unknown(
    author, shop, method, answer
):
    shop.answer = answer
    step = {"connection": "shop", "method": method, "url": "/", "on_error": "continue"}
    await author.publish(one_step(type="http", **step, **AGAIN))
    [awaited] = (await author.run())["awaiting"]
    assert (awaited["kind"], awaited["tool"], len(shop.received)) == ("outcome", "step", 1)


@pytest.mark.parametrize(
    ("answer", "code"), [(hang_up, "connection_lost"), (never_answer, "timeout")]
)
async def test_an_idempotent_write_without_an_answer_is_retried(author, shop, answer, code):
    shop.answer = answer
    step = {"connection": "shop", "method": "POST", "url": "/", "idempotent": True}
    await author.publish(one_step(type="http", **step, **AGAIN))
    assert ((await author.run())["error"]["code"], len(shop.received)) == (code, 2)


async def test_a_write_that_never_left_is_an_ordinary_failure(user):
    async with ToolServer() as gone:
        await user.connect("gone", "http", base_url=gone.url)
    await user.publish(one_step(type="http", connection="gone", method="POST", url="/", **AGAIN))
    run = await user.run()
    assert run["error"]["code"] == "unreachable"
    assert len((await user.steps(run["id"]))["step"]["calls"]) == 2
