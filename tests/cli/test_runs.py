import asyncio
import json

import pytest

from tests.cli.terminal import finished
from tests.support.flows import answer_to, look_up_then_answer, one_step, order_help, question
from tests.support.provider import Fail, Say
from tests.support.waiting import until

ASKED = json.dumps(question("A-1"))


async def test_run_shows_steps_while_they_happen(sabar, author, shop):
    release = asyncio.Event()

    async def held(_):
        await release.wait()
        return {"id": "A-1", "status": "shipped"}

    shop.answer = held
    await author.publish(order_help())
    process = await sabar.start("run", "flow", "--input", ASKED)
    early = await asyncio.wait_for(process.stdout.readuntil(b'lookup {"id": "A-1"}'), 60)
    release.set()
    assert b"> helper" in early
    assert (await finished(process)).out.endswith(answer_to("A-1") + "\n")


async def test_a_models_text_cannot_drive_the_terminal(sabar, author, model):
    model.script = lambda _: Say("safe \x1b]0;title\x07 \x9b2J\r text")
    await author.publish(order_help())
    out = (await sabar("run", "flow", "--input", "@-", stdin=ASKED)).out
    assert "safe ]0;title 2J text" in out
    assert out.replace("\n", "").isprintable()


async def test_a_failed_run_exits_with_1_and_can_be_listed_retried_and_shown(sabar, author, model):
    model.script = lambda _: Fail(400, message="Not today")
    await author.publish(order_help())
    run = (await sabar("run", "flow", "--input", ASKED, "--json", status=1)).json
    assert "Not today" in run["error"]["message"]
    [_, row] = (await sabar("runs", "--status", "FAILED")).out.splitlines()
    assert row.split()[:4] == [run["id"], "flow", "1", "failed"]

    model.script = look_up_then_answer
    assert (await sabar("runs", "retry", run["id"])).out.endswith(answer_to("A-1") + "\n")
    shown = (await sabar("runs", "show", run["id"], "--json")).json
    assert (shown["status"], shown["steps"][-1]["node"]) == ("succeeded", "helper")


@pytest.mark.parametrize(
    ("url", "code"), [("/{input.absent}", "missing_value"), ("/..", "invalid_url")]
)
async def test_a_step_that_fails_says_why_once_though_the_run_goes_on(sabar, author, url, code):
    await author.publish(one_step(type="http", connection="shop", url=url, on_error="continue"))
    assert (await sabar("run", "flow")).out.count(f"    {code}: ") == 1


async def test_cancel_ends_the_command_that_follows_the_run(sabar, author, shop):
    shop.answer = lambda _: asyncio.Event().wait()
    await author.publish(order_help())
    following = await sabar.start("run", "flow", "--input", ASKED)
    await until(lambda: shop.received)
    [run] = await author.runs()
    assert "cancelled" in (await sabar("runs", "cancel", run["id"])).out
    assert f"Run {run['id']} cancelled" in (await finished(following, status=1)).out


async def test_broken_json_is_not_sent_as_text(offline):
    result = await offline("run", "flow", "--input", "{shop: Acme}", status=1)
    assert "The input is not valid JSON" in result.err


async def test_retry_waits_for_a_busy_platform_to_take_it(offline, shop):
    def slow_to_retry(_):
        taken = len(shop.received) > 3
        return {"status": "succeeded" if taken else "failed", "ended_at": f"12:0{taken:d}"}

    shop.answer = slow_to_retry
    result = await offline("runs", "retry", "run-1", "--json", SABAR_URL=shop.url)
    assert result.json["status"] == "succeeded"
