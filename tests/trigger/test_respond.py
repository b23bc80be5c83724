import asyncio

import pytest

from tests.support.user import ok
from tests.support.waiting import until


def responding(hook=None, **reply):
    return {
        "hook": {"type": "webhook", "path": "in", "auth": "none", "next": "reply", **(hook or {})},
        "reply": {"type": "respond", **reply},
    }


async def test_the_caller_gets_the_workflows_own_answer_while_the_run_goes_on(author, shop):
    release = asyncio.Event()
    shop.answer = lambda _: release.wait()
    nodes = responding(status=201, headers={"X-Id": "{input.id}"}, body={"ok": True}, next="slow")
    await author.publish(nodes | {"slow": {"type": "http", "connection": "shop", "url": "/"}})
    answers = [await author.hook(json={"id": 7}, headers={"Idempotency-Key": "k"}) for _ in "12"]
    for answer in answers:
        assert (answer.status_code, answer.headers["x-id"], answer.json()) == (
            201,
            "7",
            {"ok": True},
        )
    [run_id] = {answer.headers["sabar-run-id"] for answer in answers}
    assert (await author.get(run_id))["status"] == "running"
    release.set()
    assert (await author.ended(run_id))["status"] == "succeeded"


@pytest.mark.parametrize("text", ["<script>é</script>", "x" * 400_000], ids=["markup", "large"])
async def test_a_text_body_arrives_whole_and_runs_nothing_in_a_browser(user, text):
    await user.publish(responding(headers={"Content-Type": "text/html"}, body="{input}"))
    answer = await user.hook(content=text.encode())
    assert (answer.content.decode(), answer.headers["content-type"]) == (text, "text/html")
    assert answer.headers["content-security-policy"] == "sandbox"


async def test_204_has_no_body(user):
    await user.publish(responding(status=204, body="ignored"))
    answer = await user.hook()
    assert (answer.status_code, answer.content) == (204, b"")


async def test_a_run_that_ends_without_responding_gives_its_result(user):
    await user.publish(responding(body="{input.absent}"))
    result = ok(await user.hook(json={"id": 1}))
    assert (result["status"], result["error"]["code"]) == ("failed", "missing_value")


async def test_a_response_that_comes_too_late_leaves_a_202_and_a_waiting_run(user):
    nodes = responding({"next": "wait", "timeout": 0.2})
    await user.publish(nodes | {"wait": {"type": "wait", "duration": "1h", "next": "reply"}})
    answer = await user.hook()
    [waiting] = await until(lambda: user.runs(status="waiting"))
    assert (answer.status_code, answer.json()) == (202, {"run_id": waiting["id"]})
