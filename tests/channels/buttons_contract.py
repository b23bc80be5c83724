"""The tests that every channel with buttons inherits. A subclass supplies the fixture `service`."""

import time
from abc import ABC, abstractmethod

from pymongo import MongoClient

from tests.channels.contract import ended_runs, publish
from tests.channels.service import FIRST, SECOND, Cut
from tests.support.approvals import (
    decide,
    pending,
    refund_then_report,
    refunds,
    request,
    status_becomes,
)
from tests.support.browser import Browser
from tests.support.deployment import Deployment
from tests.support.provider import Call, Say
from tests.support.user import User, ok
from tests.support.waiting import until

WAITS = "This needs someone's approval. I will go on once they have decided."
NOT_LINKED = "this account is not linked to a member"
TOO_LATE = "Nothing changed, as this request had already ended."
BY_SPEAKER = {"approvers": {"visitor": True}}


def asking(**settings):
    """A question, whose answer is then said back."""
    return {
        "start": {"next": "ask"},
        "ask": {"type": "chat_respond", "mode": "question", "message": "Which size?", "next": "say"}
        | settings,
        "say": {"type": "chat_respond", "message": "You chose {last_output}"},
    }


async def new_member(author, role):
    """Add a member. Return them, and the code that links an account to them."""
    async with Browser(author.url) as browser:
        member = (await browser.join(author, role))["user"]
        return member, ok(await browser.post("/auth/link-code"))["code"]


async def message_with(service, person, words):
    async def read():
        return [each for each in await service.read(person) if words in each.text]

    return (await until(read))[-1]


async def card(service, person):
    """Wait for a message with buttons."""

    async def read():
        return [each for each in await service.read(person) if each.buttons]

    return (await until(read))[-1]


async def link(author, service, person, role="approver"):
    member, code = await new_member(author, role)
    await service.say(person, code)
    await message_with(service, person, f"now linked to {member['email']}")
    return member


async def the_request(author):
    """Wait for the latest run's request."""
    return await pending(author, (await until(author.runs))[0]["id"])


async def audited(author, action):
    return ok(await author.api.get("/audit", params={"action": action}))["items"]


def restart_with_leases_over(deployment, sabar):
    """Spare a test the 22 s for which the killed process holds what it was sending."""
    with MongoClient(deployment.mongo.url) as client:
        for table, field in (("approvals", "check_at"), ("channel_tasks", "due_at")):
            client.sabar[table].update_many({field: {"$gt": 0}}, {"$set": {field: time.time()}})
    sabar.start()


class ButtonsContract(ABC):
    edits = True
    """Whether the service lets a sent message be changed."""

    @abstractmethod
    async def told(self, service, person):
        """List the texts that this person alone has been shown after pressing."""

    @abstractmethod
    async def listen_at(self, service, path):
        """Have the service call this path under the organisation's /hooks."""

    async def is_told(self, service, person, words):
        async def read():
            return [each for each in await self.told(service, person) if words in each]

        return (await until(read))[-1]

    async def ends_as(self, service, person, outcome):
        async def has_no_buttons():
            return not any(each.buttons for each in await service.read(person))

        # The agent's own answer may name the outcome before the buttons are replaced.
        if self.edits:
            await until(has_no_buttons)
        await message_with(service, person, outcome)

    async def notifying(self, author, service, **tool):
        """Publish refunds whose requests go to the second person's chat."""
        notify = {"connection": service.trigger["connection"], "to": service.id_of(SECOND)}
        await publish(author, service, refunds(notify=notify, **tool), "start")

    async def test_a_linked_member_approves_their_own_write_once(
        self, author, model, shop, service
    ):
        model.script = refund_then_report
        await publish(author, service, refunds(), "start")
        member = await link(author, service, FIRST)
        [account] = ok(await author.api.get("/channel-accounts"))["items"]
        assert account["name"] == FIRST.name
        await service.say(FIRST, "Refund me")
        shown = await card(service, FIRST)
        details = 'Refund an order.\n\nArguments:\n{\n  "amount": 30\n}'
        assert shown.text == f"flow asks to run refund\n\n{details}"
        assert list(shown.buttons) == ["Approve", "Reject"]

        delivery = await service.press(FIRST, shown.buttons["Approve"])
        await service.redeliver(delivery)
        await ended_runs(author, 1)
        await self.ends_as(service, FIRST, "Approved.\n\nflow asks to run refund")
        await service.press(FIRST, shown.buttons["Reject"])
        late = await self.is_told(service, FIRST, TOO_LATE)

        assert late.endswith(f"Approved by {member['name']}.")
        assert shop.paths == ["/refunds/30"]
        [entry] = await audited(author, "approval")
        assert (entry["action"], entry["actor"]["email"]) == ("approval.approved", member["email"])
        where = entry["details"]["channel"], entry["details"]["user"]
        assert where == (service.channel, service.id_of(FIRST))
        assert not any("SABAR-" in seen.user for seen in model.requests)

    async def test_a_customer_only_waits_and_nobody_outside_approvers_decides(
        self, author, model, shop, service
    ):
        model.script = refund_then_report
        await self.notifying(author, service)
        await service.say(FIRST, "Refund me")
        approve = (await card(service, SECOND)).buttons["Approve"]
        await message_with(service, FIRST, WAITS)
        assert [each.text for each in await service.read(FIRST)] == [WAITS]

        await service.press(FIRST, approve)
        assert "Linked accounts" in await self.is_told(service, FIRST, NOT_LINKED)
        member = await link(author, service, SECOND, "viewer")
        await service.press(SECOND, approve)
        await self.is_told(service, SECOND, "This request is for a member with the role approver")
        assert ((await the_request(author))["status"], shop.paths) == ("pending", [])
        assert not any(NOT_LINKED in each.text for each in await service.read(SECOND))

        ok(await author.api.patch(f"/members/{member['id']}", json={"role": "approver"}))
        await service.press(SECOND, approve)
        await message_with(service, FIRST, "shipped")
        await self.ends_as(service, SECOND, f"Approved by {member['name']}.")
        assert shop.paths == ["/refunds/30"]

    async def test_of_two_presses_at_once_one_decides(self, author, model, shop, service):
        model.script = refund_then_report
        await self.notifying(author, service)
        for person in (FIRST, SECOND):
            await link(author, service, person)
        await service.say(FIRST, "Refund me")
        own, notice = await card(service, FIRST), await card(service, SECOND)
        asked = await the_request(author)

        await service.press(FIRST, own.buttons["Approve"])
        await service.press(SECOND, notice.buttons["Reject"])
        await ended_runs(author, 1)

        status = (await request(author, asked["id"]))["status"]
        await self.is_told(service, SECOND if status == "approved" else FIRST, TOO_LATE)
        for person in (FIRST, SECOND):
            await self.ends_as(service, person, status.capitalize())
        assert shop.paths == ["/refunds/30"] * (status == "approved")
        assert len(await audited(author, "approval")) == 1

    async def test_a_request_that_ended_elsewhere_loses_its_buttons_and_a_press_does_nothing(
        self, author, model, shop, service
    ):
        model.script = refund_then_report
        await publish(author, service, refunds(**BY_SPEAKER), "start")
        endings = {
            "Rejected.": lambda asked: decide(author, asked, "reject"),
            "Withdrawn.": lambda asked: author.api.post(f"/runs/{asked['run_id']}/cancel"),
        }
        for person, (outcome, end) in zip((FIRST, SECOND), endings.items(), strict=True):
            await service.say(person, "Refund me")
            approve = (await card(service, person)).buttons["Approve"]
            ok(await end(await the_request(author)))
            await self.ends_as(service, person, outcome)
            await service.press(person, approve)
            await self.is_told(service, person, f"{TOO_LATE} {outcome}")
        assert shop.paths == []

    async def test_a_press_after_expiry_does_nothing(self, author, model, shop, service):
        model.script = refund_then_report
        await publish(author, service, refunds(expires=2, **BY_SPEAKER), "start")
        await service.say(FIRST, "Refund me")
        approve = (await card(service, FIRST)).buttons["Approve"]
        await self.ends_as(service, FIRST, "Expired.")
        await service.press(FIRST, approve)

        await self.is_told(service, FIRST, f"{TOO_LATE} Expired.")
        assert shop.paths == []

    async def test_a_child_run_s_question_is_answered_by_the_speaker_s_button_alone(
        self, author, service
    ):
        child = asking(choices=["Small", "Large"])
        await author.publish(child | {"start": {"type": "manual", "next": "ask"}}, "child")
        call = {"type": "call_workflow", "workflow": "child"}
        await publish(author, service, {"chat": {"next": "call"}, "call": call})
        await service.say(FIRST, "A shirt")
        shown = await card(service, FIRST)
        assert (shown.text, list(shown.buttons)) == ("Which size?", ["Small", "Large"])

        await service.press(SECOND, shown.buttons["Small"])
        await self.is_told(service, SECOND, NOT_LINKED)
        await service.press(FIRST, shown.buttons["Large"])
        await message_with(service, FIRST, "You chose Large")

    async def test_choices_that_fit_no_button_are_listed_and_typed(self, author, service):
        choices = ["Small", "The one that I had last time, if you still have it"]
        await publish(author, service, asking(choices=choices), "start")
        await service.say(FIRST, "A shirt")
        shown = await message_with(service, FIRST, "Which size?")
        assert (shown.text, shown.buttons) == ("\n- ".join(["Which size?\n", *choices]), {})

        await service.say(FIRST, "Small")
        await message_with(service, FIRST, "You chose Small")

    async def test_arguments_stay_text_and_a_cut_is_told_beside_the_button(
        self, author, model, service
    ):
        note = "<b>*a*</b> [b](c) &amp; " + "word " * 900
        model.script = lambda seen: (
            Say("Done") if seen.tool_results else Call("refund", {"note": note, "amount": 999})
        )
        tool = refunds(parameters={"properties": {"amount": {}}}, **BY_SPEAKER)
        await publish(author, service, tool, "start")
        await service.say(FIRST, "Refund me")
        shown, asked = await card(service, FIRST), await the_request(author)

        assert list(shown.buttons) == ["Approve unseen", "Reject"]
        assert "cut short: 1,557 characters are not shown" in shown.text
        assert f"/approvals?request={asked['id']}" in shown.text
        await message_with(service, FIRST, '"note": "<b>*a*</b> [b](c) &amp; word')

    async def test_a_connection_with_no_trigger_takes_codes_and_presses_at_its_own_address(
        self, author, model, shop, service
    ):
        model.script, name = refund_then_report, service.trigger["connection"]
        await service.connect(author)
        await self.listen_at(service, f"@{name}")
        notify = {"connection": name, "to": service.id_of(FIRST), "language": "fr"}
        await author.publish(refunds(notify=notify))
        await link(author, service, FIRST)
        await service.say(FIRST, "Nobody listens to this")
        service.refusals = 1
        run = await author.run("Refund me")

        await service.press(FIRST, (await card(service, FIRST)).buttons["Approuver"])
        await author.ended(run["id"])
        await self.ends_as(service, FIRST, "Approuvée par")
        assert (shop.paths, len(await author.runs())) == (["/refunds/30"], 1)
        forged = await author.hook(f"@{name}", json={})
        assert forged.status_code == 401


class ButtonsCrashContract:
    """Apart, as it needs servers of its own, and tries nothing that differs between channels."""

    async def test_a_sigkill_while_posting_or_after_a_press_loses_nothing(
        self, tmp_path, model, shop, service
    ):
        model.script = refund_then_report
        with Deployment(tmp_path) as deployment:
            sabar = deployment.all_in_one()
            sabar.start()
            async with User(sabar.url, deployment.admin_key) as author:
                await author.connect_model(model)
                await author.connect("shop", "http", base_url=shop.url)
                await publish(author, service, refunds(**BY_SPEAKER), "start")
                cut = service.cut = Cut(0, taken=False)
                await service.say(FIRST, "Refund me")
                await cut.reached.wait()
                sabar.kill()
                cut.released.set()
                restart_with_leases_over(deployment, sabar)
                approve = (await card(service, FIRST)).buttons["Approve"]
                asked = await the_request(author)

                await service.press(FIRST, approve)
                sabar.kill()
                restart_with_leases_over(deployment, sabar)
                await status_becomes(author, asked, "approved")
                await message_with(service, FIRST, "Approved.")
                assert len(await audited(author, "approval")) == 1
