"""The Telegram channel, by webhook and by polling."""

import pytest
from aiohttp import web

from tests.channels.contract import ChannelContract, echo, ended_runs, messages, publish, texts
from tests.channels.service import FIRST, SECOND
from tests.channels.telegram import SECRET_HEADER, USERNAME, TelegramService
from tests.support.chats import chat
from tests.support.user import ok, refusal
from tests.support.waiting import until

FORUM = {"id": -1001234, "type": "supergroup", "title": "Team"}
REPEAT = {"chat": {"next": "say"}, "say": {"type": "transform", "value": "{input}!"}}


@pytest.fixture
async def service(telegram):
    async with TelegramService.running(telegram) as service:
        yield service


@pytest.fixture
async def polled(telegram, author):
    async with TelegramService.running(telegram, path=None) as service:
        yield service
        await author.api.delete("/workflows/flow")


async def poll_error(author):
    async def read():
        return ok(await author.api.get("/workflows/flow"))["polls"]["chat"]["error"]

    return await until(read)


class TestTelegram(ChannelContract):
    pass


async def test_a_forum_is_answered_in_each_topic_and_only_when_addressed(author, model, service):
    model.script = echo
    await publish(author, service, chat())
    for topic, text in ((7, "chatter"), (7, "@OtherBot no"), (7, f"@{USERNAME} a"), (8, "/ask b")):
        topics = {"message_thread_id": topic, "is_topic_message": True}
        await service.post(FIRST, chat=FORUM, text=text, **topics)

    assert len(await ended_runs(author, 2)) == 2
    sent = {each["message_thread_id"]: each for each in service.called("sendMessage")}
    assert {topic: each["text"] for topic, each in sent.items()} == {
        7: "You said a",
        8: "You said b",
    }
    assert sent[7]["link_preview_options"] == {"is_disabled": True}
    assert [len(seen.history) for seen in model.requests] == [1, 1]
    assert ok(await author.api.get("/workflows/flow"))["polls"] == {}


async def test_a_file_that_cannot_be_fetched_is_named_and_the_message_kept(author, service):
    await publish(author, service, REPEAT)
    await service.post(FIRST, caption="big", video=service.upload(b"", file_size=21 * 2**20))
    await service.post(FIRST, document={"file_id": "gone", "file_name": "a.txt"})

    big, gone = await texts(service, FIRST, 2)
    assert big.startswith("big\n")
    assert "'video.mp4' did not arrive: Telegram lets a bot fetch files of up to 20 MB" in big
    assert "'a.txt' did not arrive" in gone


@pytest.mark.parametrize(
    ("content", "methods"),
    [(b"\x89PNG picture", ["sendPhoto"]), (b"damaged", ["sendPhoto", "sendDocument"])],
)
async def test_a_picture_goes_as_a_photo_or_else_as_a_document(
    author, shop, service, content, methods
):
    shop.answer = lambda _: web.Response(body=content, content_type="image/png")
    fetch = {"type": "http", "connection": "shop", "url": "/chart.png"}
    await publish(author, service, {"chat": {"next": "get"}, "get": fetch})
    await service.say(FIRST, "chart")

    await ended_runs(author, 1)
    assert [name for name, _ in service.calls if name in methods] == methods
    assert (await service.read(FIRST))[-1].files == {"chart.png": content}


async def test_a_blocked_bot_says_so_and_a_group_is_followed_to_its_new_id(author, service):
    await publish(author, service, REPEAT)
    service.blocked.add(int(service.id_of(FIRST)))
    service.migrated[-5] = -1005
    await service.say(FIRST, "hello")
    await service.post(SECOND, chat={"id": -5, "type": "group"}, text="/go")

    blocked, _ = await ended_runs(author, 2)
    assert "must start or unblock it" in blocked["error"]["message"]
    assert [each.text for each in await service.read_chat(-1005)] == ["/go!"]


async def test_a_voice_note_is_transcribed(author, model, service):
    model.script = echo
    service.trigger["transcribe"] = {"connection": "openai", "model": "gpt-transcribe"}
    await publish(author, service, chat())
    await service.post(FIRST, voice=service.upload(b"OggS \xff", mime_type="audio/ogg"))

    assert await texts(service, FIRST, 1) == ["You said there"]
    assert model.heard[0]["file"][1] == b"OggS \xff"


async def test_a_webhook_that_was_registered_by_hand_has_its_own_secret(author, service):
    await publish(author, service, REPEAT)
    ok(await author.api.patch("/connections/bot", json={"webhook_secret": "my-own-secret"}))
    headers = {SECRET_HEADER: "my-own-secret"}

    async def is_taken():
        return (await author.hook(json={"update_id": 1}, headers=headers)).status_code == 200

    await until(is_taken)
    assert refusal(await author.hook(content=b"[", headers=headers))[1] == "invalid_input"
    assert await author.runs() == []


async def test_polling_answers_what_waited_and_each_message_once(author, model, polled):
    model.script = echo
    await polled.say(FIRST, "early")
    await publish(author, polled, chat())
    await messages(polled, FIRST, 1)
    await polled.echo(FIRST)
    await polled.post(FIRST, chat=FORUM, text="chatter")
    await polled.post(FIRST, photo="not a list")
    await polled.say(FIRST, "file", {"order.pdf": b"%PDF-1.4"})
    await messages(polled, FIRST, 2)
    await publish_again(author, polled)
    await polled.say(FIRST, "last")

    assert (await texts(polled, FIRST, 3))[::2] == ["You said early", "last!"]
    assert "order.pdf" in model.requests[1].user
    assert len(await ended_runs(author, 3)) == 3
    assert all(each["timeout"] > 0 for each in polled.called("getUpdates"))
    workflow = ok(await author.api.get("/workflows/flow"))
    assert (workflow["urls"], len(workflow["polls"]["chat"]["skipped"])) == ([], 1)
    assert ok(await author.api.get("/workflows/flow/endpoints"))["items"] == []


async def publish_again(author, service):
    await author.publish(REPEAT | {"chat": service.trigger | {"next": "say"}})
    await until(lambda: service.cut_polls)


async def test_a_conflict_says_what_to_do_and_loses_no_message(author, polled):
    await polled.say(FIRST, "waiting")
    polled.webhook = {"url": "https://elsewhere.example/hook"}
    await publish(author, polled, REPEAT)
    assert "Remove the webhook" in (await poll_error(author))["message"]

    polled.rival_polls = True
    assert (await polled.register())["url"] is None

    async def names_the_rival():
        return "Another workflow or program" in (await poll_error(author))["message"]

    await until(names_the_rival)
    polled.rival_polls = False
    assert await texts(polled, FIRST, 1) == ["waiting!"]
