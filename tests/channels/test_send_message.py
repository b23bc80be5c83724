"""`send_message`, and a channel's rate limit, against Slack's emulator."""

from tests.channels.contract import echo, ended_runs, long_answer, publish, texts, words_in
from tests.channels.service import FIRST, SECOND, Cut
from tests.support.chats import chat
from tests.support.deployment import Deployment
from tests.support.user import User
from tests.support.waiting import until


async def publish_sender(user, slack, **settings):
    await slack.connect(user)
    tell = {"type": "send_message", "connection": "slack", "to": slack.id_of(FIRST)}
    tell |= {"text": "{input}"} | settings
    await user.publish({"start": {"type": "manual", "next": "tell"}, "tell": tell})


async def test_it_sends_markdown_and_a_file(user, slack):
    await publish_sender(user, slack, attachments=[{"name": "a.txt", "content": "é"}])
    assert (await user.run("**Shipped**"))["status"] == "succeeded"
    text, file = await slack.read(FIRST)
    assert (text.text, file.files) == ("*Shipped*", {"a.txt": "é".encode()})


async def test_a_429_after_the_first_part_repeats_nothing(user, slack):
    words, answer = long_answer(slack)
    await publish_sender(user, slack)
    cut = slack.cut = Cut(1, taken=False)
    cut.released.set()
    assert (await user.run(answer))["status"] == "succeeded"
    assert cut.reached.is_set()
    assert words_in(await slack.read(FIRST)) == words


async def test_a_refusal_halfway_says_how_much_was_sent(user, slack):
    await publish_sender(user, slack, attachments=[{"name": "a.txt", "content": "a"}])
    slack.answers["files.getUploadURLExternal"] = {"ok": False, "error": "file_uploads_disabled"}
    run = await user.run("Here it is")
    assert run["error"]["message"].startswith("Only 1 of the message's 2 parts were sent")


async def test_a_sigkill_repeats_nothing_and_asks_a_person(tmp_path, slack):
    with Deployment(tmp_path) as deployment:
        sabar = deployment.all_in_one()
        sabar.start()
        async with User(sabar.url, deployment.admin_key) as user:
            await publish_sender(user, slack)
            cut = slack.cut = Cut(0, taken=True)
            await user.start("once")
            await cut.reached.wait()
            sabar.kill()
            cut.released.set()
            sabar.start()

            async def waits():
                return (await user.runs())[0]["status"] == "waiting"

            await until(waits)
    assert [each.text for each in await slack.read(FIRST)] == ["once"]


async def test_one_person_s_flood_is_told_and_spares_the_others(author, model, slack):
    model.script = echo
    slack.trigger["rate_limit"] = {"per_caller": 1, "window": "1h"}
    await publish(author, slack, chat())
    delivery = await slack.say(FIRST, "one")
    await slack.redeliver(delivery)
    await ended_runs(author, 1)
    await slack.say(SECOND, "other")
    assert await texts(slack, SECOND, 1) == ["You said other"]
    assert await texts(slack, FIRST, 1) == ["You said one"]

    await slack.say(FIRST, "two")
    assert (await texts(slack, FIRST, 2))[1].startswith("Too many messages")
    assert len(await author.runs()) == 2
