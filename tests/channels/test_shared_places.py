"""What one person in a thread or a group must not see of, or do for, another."""

import json

from tests.channels.buttons_contract import WAITS, asking, card, link, message_with, the_request
from tests.channels.contract import ended_runs, publish
from tests.channels.service import FIRST, SECOND
from tests.channels.slack import BOT, callback
from tests.channels.telegram import TelegramService, emulator
from tests.support.approvals import refund_then_report, refunds, request
from tests.support.chats import chat
from tests.support.provider import Call, Say
from tests.support.user import User
from tests.support.waiting import until


async def test_a_colleague_s_remark_does_not_answer_the_speaker_s_question(author, slack):
    nodes = asking() | {
        "say": {"type": "chat_respond", "message": "{event.user.id}: {last_output}"}
    }
    await publish(author, slack, nodes, "start")
    await link(author, slack, SECOND, "owner")
    await slack.open_channel()
    await slack.say(FIRST, "A shirt")
    await message_with(slack, FIRST, "Which size?")

    async def answers():
        said = [each.text for each in await slack.read(FIRST)]
        return len(said) > 1 and said

    await slack.say(SECOND, "One for me too")
    assert await until(answers) == ["Which size?"] * 2
    await slack.say(FIRST, "Large")
    await message_with(slack, FIRST, f"{slack.id_of(FIRST)}: Large")


async def test_a_thread_s_memory_keeps_a_tool_s_result_for_the_person_who_asked(
    author, model, shop, slack
):
    block = {"type": "http", "connection": "shop", "url": "/pay/{event.user.id}"}
    pay = {"type": "tool", "description": "Their pay.", "effect": "read", "block": block}
    nodes = chat(uses={"model": "mini", "tools": ["pay"], "memory": "notes"})
    shop.answer = lambda _: {"pay": "private-4200"}
    model.script = lambda seen: Say("Seen") if shop.paths else Call("pay")
    await publish(author, slack, nodes | {"pay": pay, "notes": {"type": "memory"}})
    await slack.open_channel()
    for person in (FIRST, SECOND, FIRST):
        await slack.say(person, "What did the tool say?")
    await ended_runs(author, 3)

    prompts = [json.dumps(each.body) for each in model.requests[1:]]
    assert ["private-4200" in each for each in prompts] == [True, False, True]


async def test_a_member_s_request_in_a_slack_connect_channel_comes_in_private(
    author, model, shop, slack
):
    model.script = refund_then_report
    await publish(author, slack, refunds(), "start")
    await link(author, slack, FIRST)
    await slack.open_channel()
    written = await slack.write(FIRST, f"<@{BOT}> Refund me")
    await slack.post(callback(written, is_ext_shared_channel=True))

    async def in_private():
        return [each for each in await slack.read_privately(FIRST) if each.buttons]

    assert [each.text for each in await until(lambda: slack.read(FIRST))] == [WAITS]
    await slack.press(FIRST, (await until(in_private))[0].buttons["Approve"])
    await ended_runs(author, 1)
    assert shop.paths == ["/refunds/30"]


async def test_a_customer_s_telegram_group_is_shown_no_details(author, model, tmp_path):
    model.script = refund_then_report
    with emulator(tmp_path) as url:
        async with TelegramService.running(url) as telegram:
            await publish(author, telegram, refunds(), "start")
            await telegram.post(FIRST, chat={"id": -5, "type": "group"}, text="/refund")
            assert [each.text for each in await until(lambda: telegram.read_chat(-5))] == [WAITS]


async def test_a_press_cannot_reach_another_organisation_s_request(
    author, model, slack, deployment
):
    model.script = refund_then_report
    await publish(author, slack, refunds(), "start")
    await link(author, slack, FIRST)
    await slack.say(FIRST, "Refund me")
    await card(slack, FIRST)
    asked = await the_request(author)

    async with User(author.url, deployment.admin_key) as other:
        await slack.connect(other)
        slack.trigger["path"] = "@slack"
        await link(other, slack, FIRST, "owner")
        await slack.press(FIRST, f"{asked['id']}:0")
        assert await until(lambda: slack.acknowledgements(FIRST)) == [
            "This request no longer exists."
        ]
    assert (await request(author, asked["id"]))["status"] == "pending"
