"""Notices that fail, are late or are cut off. Against a real MongoDB."""

import asyncio
import json
import time

import pytest
from aiohttp import web

from sabar.contracts.connections import Allowance
from sabar_approval.alerts.carrier import without_markup
from tests.support.bare import Crash, crash_once
from tests.support.tools import ToolServer

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def failing(rig, hook, **rule):
    connections = rig.platform.connections
    await connections.create(rig.org, "hook", "http", {"base_url": hook.url})
    await connections.allow(rig.org, "hook", Allowance(private=True, http=True))
    await rig.workflow("flow")
    await rig.runs(5, "failed")
    await rig.rule(over_after=0, **rule)
    await rig.check()


async def send_all(rig):
    """Try each pending notice once, as if its time had come, with replicas that compete."""
    due = {"$set": {"notices.$[n].due_at": time.time() - 1}}
    incidents = rig.platform.database.table("incidents").unscoped
    await incidents.update_many({"org": rig.org}, due, array_filters=[{"n.status": "pending"}])
    for taken in filter(None, await asyncio.gather(*(rig.sender.lease() for _ in range(4)))):
        await rig.sender.send(*taken)
    return [(each.status, each.tries) for each in (await rig.incidents())[0].notices]


def types(hook):
    return [json.loads(each.body)["type"] for each in hook.received]


async def test_a_notice_that_a_crash_cut_off_goes_again_under_the_same_id(rig, monkeypatch):
    async with ToolServer() as hook:
        await failing(rig, hook)
        crash_once(monkeypatch, rig.alerts.incidents, "settle_notice")
        with pytest.raises(Crash):
            await send_all(rig)
        assert await rig.sender.lease() is None

        assert await send_all(rig) == await send_all(rig) == [("sent", 1)]
        first, second = hook.received
        assert first.headers["webhook-id"] == second.headers["webhook-id"]


async def test_an_alert_that_waited_for_its_own_connection_says_that_it_is_over(rig):
    async with ToolServer(lambda _: web.Response(status=503)) as hook:
        await failing(rig, hook)
        assert await send_all(rig) == [("pending", 1)]
        [undelivered] = (await rig.alerts.rules.get(rig.org, "ops")).undelivered
        assert undelivered.error == "The receiver answered 503"
        assert await rig.alerts.rules.count_undelivered(rig.org) == 1

        await rig.runs(99, "succeeded")
        await rig.check()
        hook.answer = lambda _: {}
        await send_all(rig)
        assert await send_all(rig) == [("sent", 2), ("dropped", 0)]
        assert types(hook) == ["alert.opened", "alert.over"]
        assert await rig.alerts.rules.count_undelivered(rig.org) == 0


async def test_a_notice_is_given_up_and_a_redirect_is_no_delivery(rig):
    async with ToolServer(lambda _: web.Response(status=302, headers={"location": "/in"})) as hook:
        await failing(rig, hook)
        await rig.table("incidents").update_all({}, {"$set": {"notices.0.tries": 57}})
        assert [await send_all(rig), await send_all(rig)] == [[("pending", 58)], [("failed", 59)]]
        assert hook.paths == ["/", "/"]
        assert await rig.alerts.rules.count_undelivered(rig.org) == 1

        await rig.rule(to="another")
        assert await rig.alerts.rules.count_undelivered(rig.org) == 0


async def test_a_destination_that_left_its_rule_gets_nothing(rig):
    async with ToolServer() as hook:
        await failing(rig, hook)
        await rig.alerts.rules.remove(rig.org, "ops")
        assert (await send_all(rig), hook.received) == ([("dropped", 0)], [])


async def test_a_server_s_words_are_no_markup_in_a_chat_s_webhook():
    text = without_markup("<!channel> @here [x](https://evil.test) https://sabar.test/?a=1&b=2")
    assert not any(each in text for each in ("<", "@here", "]("))
    assert text.endswith(" https://sabar.test/?a=1&b=2")
