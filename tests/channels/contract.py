"""The tests that every channel inherits. A subclass supplies the fixture `service`."""

import re

from aiohttp import web

from tests.channels.service import FIRST, SECOND, Cut
from tests.support.approvals import decide, pending, refund_then_report, refunds
from tests.support.chats import chat
from tests.support.deployment import Deployment
from tests.support.provider import Fail, Say
from tests.support.user import User, ok
from tests.support.waiting import until


def echo(seen):
    return Say(f"You said {seen.user.split()[-1]}")


def long_answer(service):
    """Numbered words, enough for three messages."""
    words = [f"w{number:06}" for number in range((service.longest or 4000) * 5 // 2 // 8)]
    return words, "\n\n".join(" ".join(words[at : at + 50]) for at in range(0, len(words), 50))


def words_in(messages):
    return re.findall(r"w\d{6}", " ".join(each.text for each in messages))


async def publish(author, service, nodes, trigger="chat"):
    await service.connect(author)
    await author.publish(nodes | {trigger: service.trigger | {"next": nodes[trigger]["next"]}})
    await service.published()


async def messages(service, person, count):
    async def read():
        sent = await service.read(person)
        return len(sent) >= count and sent

    return await until(read)


async def texts(service, person, count):
    return [each.text.strip() for each in await messages(service, person, count)]


async def ended_runs(author, count):
    """Wait for that many runs, all ended. Oldest first."""

    async def read():
        runs = await author.runs()
        return len(runs) >= count and all(run["ended_at"] for run in runs) and runs[::-1]

    return await until(read)


class ChannelContract:
    async def test_a_burst_is_answered_in_order_and_each_person_has_their_own_history(
        self, author, model, service
    ):
        model.script = echo
        await publish(author, service, chat(instructions="{event.user.channel} {event.user.id}"))
        for number in range(3):
            await service.say(FIRST, f"m{number}")
        await service.say(SECOND, "other")

        assert await texts(service, FIRST, 3) == [f"You said m{number}" for number in range(3)]
        assert await texts(service, SECOND, 1) == ["You said other"]
        by_word = {seen.user.split()[-1]: seen for seen in model.requests}
        assert [role for role, _ in by_word["m2"].history] == ["user", "assistant"] * 2 + ["user"]
        assert len(by_word["other"].history) == 1
        assert f"{service.channel} {service.id_of(SECOND)}" in by_word["other"].instructions

    async def test_a_forgery_a_retry_and_its_own_message_start_nothing(
        self, author, model, service
    ):
        model.script = echo
        await publish(author, service, chat())
        await service.forge(FIRST, "forged")
        delivery = await service.say(FIRST, "one")
        await messages(service, FIRST, 1)
        await service.redeliver(delivery)
        await service.echo(FIRST)
        await service.say(FIRST, "two")

        assert await texts(service, FIRST, 2) == ["You said one", "You said two"]
        assert len(await ended_runs(author, 2)) == 2

    async def test_a_long_answer_arrives_whole_and_once_through_a_429(self, author, model, service):
        words, answer = long_answer(service)
        model.script = lambda _: Say(answer)
        await publish(author, service, chat())
        service.refusals = 1
        await service.say(FIRST, "go")

        [run] = await ended_runs(author, 1)
        sent = await service.read(FIRST)
        assert (run["status"], service.refusals) == ("succeeded", 0)
        assert words_in(sent) == words
        assert len(sent) == (3 if service.longest else 1)

    async def test_a_file_goes_both_ways(self, author, shop, service):
        headers = {"Content-Disposition": 'attachment; filename="bill.pdf"'}
        bill = b"%PDF-1.4 \xff\x00"
        shop.answer = lambda _: web.Response(
            body=bill, content_type="application/pdf", headers=headers
        )
        upload = {
            "connection": "shop",
            "method": "POST",
            "url": "/",
            "body": "{event.attachments.0}",
        }
        await publish(author, service, {"chat": {"next": "up"}, "up": {"type": "http"} | upload})
        await service.say(FIRST, "here", {"order.pdf": b"%PDF-1.4 \xfe\x01"})

        [run] = await ended_runs(author, 1)
        assert run["status"] == "succeeded"
        assert shop.received[0].body == b"%PDF-1.4 \xfe\x01"
        sent = await service.read(FIRST)
        assert [each.files for each in sent if each.files] == [{"bill.pdf": bill}]

    async def test_a_failure_is_told_without_its_cause(self, author, model, service):
        model.script = lambda _: Fail(401)
        await publish(author, service, chat())
        await service.say(FIRST, "hello")

        [text] = await texts(service, FIRST, 1)
        assert text.replace("\\", "") == "Sorry, something went wrong, and I could not answer."

    async def test_a_write_waits_for_its_approval(self, author, model, shop, service):
        model.script = refund_then_report
        await publish(author, service, refunds(), "start")
        await service.say(FIRST, "Refund me")
        [run] = await until(author.runs)
        request = await pending(author, run["id"])
        assert shop.received == []

        ok(await decide(author, request))
        await ended_runs(author, 1)
        assert shop.paths == ["/refunds/30"]
        assert any("shipped" in each.text for each in await service.read(FIRST))

    async def test_a_sigkill_before_or_after_a_part_loses_none_and_repeats_only_that_one(
        self, tmp_path, model, service
    ):
        words, answer = long_answer(service)
        model.script = lambda _: Say(answer)
        with Deployment(tmp_path) as deployment:
            sabar = deployment.all_in_one()
            sabar.start()
            async with User(sabar.url, deployment.admin_key) as author:
                await author.connect_model(model)
                await publish(author, service, chat())
                for count, (person, taken) in enumerate(((FIRST, False), (SECOND, True)), 1):
                    cut = service.cut = Cut(1 if service.longest else 0, taken=taken)
                    await service.say(person, "go")
                    await cut.reached.wait()
                    sabar.kill()
                    cut.released.set()
                    sabar.start()
                    runs = await ended_runs(author, count)

        assert [run["status"] for run in runs] == ["succeeded"] * 2
        whole, with_repeat = await service.read(FIRST), await service.read(SECOND)
        assert words_in(whole) == words
        assert list(dict.fromkeys(words_in(with_repeat))) == words
        assert len(with_repeat) <= len(whole) + 1
