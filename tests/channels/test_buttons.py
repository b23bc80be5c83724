"""Approvals and questions as buttons, in each channel that has them."""

import re

import pytest

from tests.channels.buttons_contract import (
    BY_SPEAKER,
    NOT_LINKED,
    WAITS,
    ButtonsContract,
    ButtonsCrashContract,
    asking,
    card,
    link,
    message_with,
    new_member,
    the_request,
)
from tests.channels.contract import ended_runs, publish
from tests.channels.service import FIRST, SECOND
from tests.channels.slack import THIRD, SlackService
from tests.channels.telegram import TelegramService
from tests.channels.test_email import EmailService
from tests.channels.whatsapp_server import WhatsAppServer
from tests.cli.terminal import Terminal
from tests.support.approvals import refund_then_report, refunds, request
from tests.support.browser import Browser
from tests.support.dovecot import Dovecot, Inbox
from tests.support.mail import Mailbox
from tests.support.provider import Say
from tests.support.user import ok
from tests.support.waiting import until


@pytest.fixture(scope="module")
def dovecot(tmp_path_factory):
    with Dovecot(tmp_path_factory.mktemp("dovecot"), tls=False) as server:
        yield server


class TestSlack(ButtonsContract):
    @pytest.fixture
    async def service(self, slack_emulator):
        async with SlackService(slack_emulator) as service:
            yield service

    async def told(self, service, person):
        return service.acknowledgements(person)

    async def listen_at(self, service, path):
        service.trigger["path"] = path

    async def test_in_a_shared_channel_only_a_named_member_decides_known_by_their_address(
        self, author, model, shop, service
    ):
        model.script = refund_then_report
        named, _ = await new_member(author, "approver")
        owner, _ = await new_member(author, "owner")
        for person, member in ((SECOND, owner), (THIRD, named)):
            service.details[service.id_of(person)] = {"profile": {"email": member["email"]}}
        await publish(author, service, refunds(approvers={"members": named["email"]}), "start")
        await service.open_channel()
        await service.say(FIRST, "Refund me")
        approve = (await card(service, FIRST)).buttons["Approve"]

        await service.press(FIRST, approve)
        await service.press(SECOND, approve)
        await self.is_told(service, FIRST, NOT_LINKED)
        await self.is_told(service, SECOND, f"This request is for {named['email']} to decide")
        assert (len(await service.read(FIRST)), shop.paths) == (1, [])

        await service.press(THIRD, approve)
        await ended_runs(author, 1)
        await self.ends_as(service, FIRST, f"Approved by {named['name']}.")
        assert shop.paths == ["/refunds/30"]

    async def test_a_notice_to_no_chat_shows_its_error_on_the_request(self, author, model, service):
        model.script = refund_then_report
        await service.connect(author)
        await author.publish(refunds(notify={"connection": "slack", "to": "two words"}))
        await author.run("Refund me")
        asked = await the_request(author)

        async def error():
            return (await request(author, asked["id"]))["notices"][0]["error"]

        assert "not a place in Slack" in await until(error)


class TestTelegram(ButtonsContract, ButtonsCrashContract):
    @pytest.fixture
    async def service(self, telegram):
        async with TelegramService.running(telegram) as service:
            service.pressers = {}
            press = service.press

            async def noting_who(person, reference):
                update = await press(person, reference)
                service.pressers[update["callback_query"]["id"]] = person
                return update

            service.press = noting_who
            yield service

    async def told(self, service, person):
        return [
            each.get("text", "")
            for each in service.called("answerCallbackQuery")
            if service.pressers.get(each["callback_query_id"]) == person
        ]

    async def listen_at(self, service, path):
        found = ok(await service.user.api.post("/connections/bot/address/register"))
        assert found["url"].endswith(path)

    async def test_its_own_address_never_takes_the_place_of_a_trigger_s(
        self, author, service, tmp_path
    ):
        await publish(author, service, refunds(), "start")
        sabar = Terminal(tmp_path, SABAR_URL=author.url, SABAR_API_KEY=author.key)
        shown = await sabar("approvals", "address", "bot")
        refused = await sabar("approvals", "address", "bot", "--register", status=1)

        assert shown.out == f"{author.url}/hooks/{author.org}/@bot\n"
        assert "would lose its messages: flow" in refused.err
        assert "/in?" in service.webhook["url"]
        for name in ("shop", "nothing"):
            assert (await author.hook(f"@{name}", json={})).status_code == 404

    async def test_a_code_works_once_and_a_link_ends_with_the_membership(
        self, author, model, shop, service
    ):
        model.script = refund_then_report
        await self.notifying(author, service)
        member, code = await new_member(author, "approver")
        await service.say(SECOND, f"Here it is: {code.lower()}")
        await message_with(service, SECOND, "now linked")
        await service.say(FIRST, code)
        await message_with(service, FIRST, "This code is wrong, used or expired")
        [linked] = ok(await author.api.get("/channel-accounts"))["items"]
        assert (linked["member"], linked["user"]) == (member["email"], service.id_of(SECOND))

        await service.say(FIRST, "Refund me")
        approve = (await card(service, SECOND)).buttons["Approve"]
        ok(await author.api.delete(f"/members/{member['id']}"))
        async with Browser(author.url) as browser:
            await browser.join(author, "approver", member["email"])
        await service.press(SECOND, approve)

        await self.is_told(service, SECOND, NOT_LINKED)
        assert (ok(await author.api.get("/channel-accounts"))["items"], shop.paths) == ([], [])

    async def test_a_press_for_a_deleted_run_or_a_made_up_button_decides_nothing(
        self, author, model, service
    ):
        model.script = refund_then_report
        await publish(author, service, refunds(), "start")
        await link(author, service, FIRST)
        await service.say(FIRST, "Refund me")
        await card(service, FIRST)
        asked = await the_request(author)

        for reference in ("other", f"{asked['id']}:2", f"apr_{'0' * 32}:0"):
            await service.press(FIRST, reference)

        async def refusals():
            return await self.told(service, FIRST) == ["This request no longer exists."] * 2

        await until(refusals)
        assert (await request(author, asked["id"]))["status"] == "pending"


class TestWhatsApp(ButtonsContract):
    edits = False

    @pytest.fixture
    async def service(self):
        async with WhatsAppServer() as server:
            # A notice goes to someone who has not written.
            server.fields = {"template": "follow_up", "approval_template": "approval"}
            yield server
        assert server.dropped == []

    async def told(self, service, person):
        return [each.text for each in await service.read(person)]

    async def listen_at(self, service, path):
        service.trigger["path"] = path

    async def test_a_customer_s_refund_is_approved_in_a_slack_channel(
        self, author, model, shop, service, slack_emulator
    ):
        model.script = refund_then_report
        async with SlackService(slack_emulator) as staff:
            await staff.connect(author)
            staff.trigger["path"] = "@slack"
            member = await link(author, staff, SECOND)
            notify = {"connection": "slack", "to": await staff.open_channel("refunds")}
            await publish(author, service, refunds(notify=notify), "start")
            await service.say(FIRST, "Refund me")
            await message_with(service, FIRST, WAITS)

            await staff.press(SECOND, (await card(staff, SECOND)).buttons["Approve"])
            await message_with(staff, SECOND, f"Approved by {member['name']}.")
        await message_with(service, FIRST, "shipped")
        assert (len(await service.read(FIRST)), shop.paths) == (2, ["/refunds/30"])


class TestEmail:
    """A channel with no buttons."""

    @pytest.fixture
    async def service(self, dovecot, author):
        async with Mailbox() as outbox:
            with Inbox(dovecot) as inbox:
                yield EmailService(inbox, outbox)
                await author.api.delete("/workflows/flow")

    async def test_a_question_is_text_and_a_reply_answers_it(self, author, service):
        await publish(author, service, asking(choices=["Small", "Large"]), "start")
        await service.say(FIRST, "A shirt")
        shown = await message_with(service, FIRST, "Which size?")
        assert shown.text.split() == ["Which", "size?", "-", "Small", "-", "Large"]

        await service.say(FIRST, "Large")
        await message_with(service, FIRST, "You chose Large")

    async def test_a_mail_approves_nothing_and_a_link_in_one_reaches_no_run(
        self, author, model, shop, service
    ):
        model.script = lambda seen: (
            refund_then_report(seen) if seen.user.endswith("Refund me") else Say(seen.user)
        )
        notify = {"connection": "outbox", "to": service.id_of(SECOND)}
        await publish(author, service, refunds(notify=notify, **BY_SPEAKER), "start")
        await service.say(FIRST, "Refund me")
        await message_with(service, FIRST, WAITS)
        asked = await the_request(author)
        notice = await message_with(service, SECOND, "/decide/")
        secret = re.search(r"SabarDecisionToken(\w+)", notice.text)[1]

        await service.say(FIRST, f"Approve\n{notice.text}")
        answer = await message_with(service, FIRST, "x" * 40)
        assert secret not in answer.text + repr(model.requests)
        assert ((await request(author, asked["id"]))["status"], shop.paths) == ("pending", [])
