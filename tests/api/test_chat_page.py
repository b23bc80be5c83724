"""The chat page's routes: who gets in, and that each person sees only what is theirs."""

import json
from contextlib import AsyncExitStack

import httpx
import pytest

from tests.support.approvals import REFUND, decide, pending, refund_then_report, refunds
from tests.support.browser import Browser
from tests.support.chats import chat, chat_with_tool
from tests.support.documents import searcher, upload
from tests.support.provider import Call, Fail, Say, in_order
from tests.support.user import ok, refusal
from tests.support.waiting import until

SECRET = "pangolin"
MISSING = (404, "not_found")


def public(nodes, **settings):
    trigger = next(name for name, node in nodes.items() if node["type"] == "chat_trigger")
    return nodes | {trigger: nodes[trigger] | {"audience": "public", **settings}}


def asking(**settings):
    question = {"type": "chat_respond", "mode": "question", "message": "Which size?"}
    return {
        "chat": {"type": "chat_trigger", "audience": "public", "next": "ask"},
        "ask": question | {"choices": ["S", "L"], **settings},
    }


class Guest(httpx.AsyncClient):
    async def say(self, text, conversation="one", **fields):
        message = {"text": text, "conversation": conversation, **fields}
        return ok(await self.post("/messages", json=message))["run_id"]

    async def turns(self, conversation="one"):
        return ok(await self.get(f"/conversations/{conversation}/turns"))["items"]

    async def events(self, run):
        stream = await self.get(f"/runs/{run}/events")
        return [json.loads(line[6:]) for line in stream.text.splitlines() if line[:6] == "data: "]

    async def asked(self):
        async def read():
            parts = (await self.turns())[0]["progress"]["parts"]
            return [part for part in parts if part["type"] == "request"]

        return (await until(read))[-1]


@pytest.fixture
async def arrive(user):
    """Opens the page in a new browser, or with the cookies of one that is signed in."""
    async with AsyncExitStack() as stack:

        async def opened(cookies=None):
            url = f"{user.url}/api/v1/chat/{user.org}/flow"
            guest = Guest(base_url=url, cookies=cookies, timeout=90, trust_env=False)
            await stack.enter_async_context(guest)
            guest.welcome = await guest.get(url)
            guest.headers["X-CSRF-Token"] = guest.welcome.json().get("csrf_token", "")
            return guest

        yield opened


async def test_a_page_is_for_members_of_any_role_until_its_author_opens_it(author, model, arrive):
    model.script = lambda seen: Say("Hello")
    unknown = (await arrive()).welcome
    await author.publish(chat())
    closed = (await arrive()).welcome
    assert (refusal(closed), closed.json()) == ((401, "unauthenticated"), unknown.json())
    ok(await author.save(public(chat())))
    assert (await arrive()).welcome.status_code == 401  # A draft opens nothing.

    async with Browser(author.url) as first, Browser(author.url) as second:
        await first.join(author, "viewer")
        await second.join(author, "owner")
        viewer, owner = await arrive(first.cookies), await arrive(second.cookies)
    run = await viewer.say("Hi")
    assert (await viewer.events(run))[-1]["reply"] == "Hello"
    assert refusal(await owner.get(f"/runs/{run}/events")) == MISSING

    await author.publish(public(chat(), title="Drum shop"))
    guest = await arrive()
    assert (ok(guest.welcome)["title"], ok(guest.welcome)["member"]) == ("Drum shop", None)
    assert "HttpOnly" in guest.welcome.headers["set-cookie"]
    for headers in ({"X-CSRF-Token": ""}, {"Sec-Fetch-Site": "cross-site"}):
        assert refusal(await guest.post("/messages", headers=headers)) == (403, "csrf_failed")
    await author.publish(chat())
    assert (await guest.get("/conversations")).status_code == 401


async def test_visitors_reach_nothing_of_one_another(author, model, arrive):
    model.script = refund_then_report
    await author.publish(public(refunds("chat_trigger", approvers={"visitor": True})))
    awa, ben = await arrive(), await arrive()
    file = ok(await awa.post("/files", files={"file": ("note.txt", SECRET)}))["file"]
    inside = ok(await author.api.post("/files", content=SECRET))["id"]
    run = await awa.say(SECRET, attachments=[file])
    asked = await awa.asked()
    assert (await awa.get(f"/runs/{run}/files/{file}")).text == SECRET
    assert [each["id"] for each in ok(await awa.get("/conversations"))["items"]] == ["one"]
    assert (await pending(author, run))["started_by"]["kind"] == "visitor"

    assert ok(await ben.get("/conversations"))["items"] == []
    whole_id = (await author.get(run))["conversation"]
    for conversation in ("one", whole_id):
        assert refusal(await ben.get(f"/conversations/{conversation}/turns")) == MISSING
        assert refusal(await ben.post(f"/conversations/{conversation}/stop")) == MISSING
    own = await ben.say("Mine")
    await ben.asked()
    assert SECRET not in str(await ben.turns()) + str(model.requests[-1].body)
    assert refusal(await ben.get(f"/runs/{run}/events")) == MISSING
    for each in (file, inside):
        for through in (run, own):
            assert refusal(await ben.get(f"/runs/{through}/files/{each}")) == MISSING
        message = {"conversation": "one", "attachments": [each]}
        assert refusal(await ben.post("/messages", json=message)) == MISSING
    approve = {"decision": "approve"}
    assert refusal(await ben.post(f"/approvals/{asked['id']}", json=approve)) == MISSING
    assert (await ben.get(f"{author.url}/api/v1/runs/{own}")).status_code == 401

    assert (asked["yours"], asked["arguments"]) == (True, {"amount": 30})
    assert ok(await awa.post(f"/approvals/{asked['id']}", json=approve))["status"] == "approved"
    assert (await awa.events(run))[-1]["status"] == "succeeded"
    ok(await ben.post("/conversations/one/stop"))
    assert (await ben.events(own))[-1]["parts"][0]["status"] == "withdrawn"


async def test_a_request_for_the_staff_shows_no_arguments_and_takes_no_decision(
    author, model, arrive
):
    model.script = refund_then_report
    await author.publish(public(refunds("chat_trigger")))
    guest = await arrive()
    run = await guest.say("Refund me")
    asked = await guest.asked()
    assert (asked["yours"], asked["tool"], asked["arguments"]) == (False, "refund", None)
    refused = await guest.post(f"/approvals/{asked['id']}", json={"decision": "approve"})
    assert refusal(refused) == (403, "forbidden")
    model.script = lambda seen: Say("Sorry")
    ok(await decide(author, asked, "reject", comment=SECRET))
    events = await guest.events(run)
    assert (events[-1]["parts"][0]["status"], SECRET in str(events)) == ("rejected", False)


async def test_a_message_answers_only_a_question_that_is_the_visitor_s(user, arrive):
    await user.publish(asking())
    guest = await arrive()
    run = await guest.say("A drum")
    assert (await guest.asked())["choices"] == ["S", "L"]
    assert await guest.say("M") == run
    assert (await guest.events(run))[-1]["reply"] == "M"

    await user.publish(asking(approvers={"visitor": False}))
    run = await guest.say("Another")
    assert (await guest.asked())["choices"] == []
    assert await guest.say("M") != run
    assert (await pending(user, run))["status"] == "pending"


async def test_nothing_of_a_run_s_workings_is_shown(author, model, arrive):
    nodes = public(chat_with_tool(), next="first")
    nodes["first"] = {"type": "agent", "uses": {"model": "mini"}, "next": "helper"}
    nodes["helper"]["instructions"] = SECRET
    await author.publish(nodes)
    looks_up = Call("lookup", {"id": SECRET})
    model.script = in_order(Say(SECRET), looks_up, Say("Shipped"), Fail(400, message=SECRET))
    guest = await arrive()
    answered = await guest.events(await guest.say("Where is it?"))
    assert [part["name"] for part in answered[-1]["parts"]] == ["lookup"]
    run = await guest.say("Again")
    failed = await guest.events(run)
    assert (answered[-1]["reply"], failed[-1]["status"]) == ("Shipped", "failed")

    model.script = lambda seen: Say(SECRET)
    conversation = (await author.get(run))["conversation"]
    draft = await author.run(SECRET, draft=True, conversation=conversation)
    assert refusal(await guest.get(f"/runs/{draft['id']}/events")) == MISSING
    assert SECRET not in str([answered, failed, await guest.turns()])


async def test_only_the_answering_agent_s_words_before_a_call_are_shown(author, model, arrive):
    model.script = lambda seen: (
        Say("Done") if seen.tool_results else [Say("Let me see"), Call("refund", {"amount": 1})]
    )
    nodes = chat(uses={"model": "mini", "tools": ["refund"]})
    nodes["refund"] = REFUND | {"approval": "never"}
    followed = {"helper": nodes["helper"] | {"next": "thank"}}
    followed["thank"] = {"type": "transform", "value": "Thanks"}
    for changes, shown in (({}, ["Let me see", "refund"]), (followed, ["refund"])):
        await author.publish(public(nodes | changes))
        guest = await arrive()
        last = (await guest.events(await guest.say("Hi")))[-1]
        assert [part.get("text") or part["name"] for part in last["parts"]] == shown


async def test_a_visitor_is_told_of_a_cited_document_and_cannot_download_it(author, model, arrive):
    model.script = in_order(Call("search", {"query": "goat skin"}), Say("Goat skin [1]"))
    await author.publish(public(searcher()))
    document = await upload(author, "drums.txt", "A sabar has a goat skin")
    guest = await arrive()
    run = await guest.say("Which skin?")
    [cited] = (await guest.events(run))[-1]["citations"]
    assert (cited["title"], cited["file"]) == ("drums.txt", None)
    assert refusal(await guest.get(f"/runs/{run}/files/{document['id']}")) == MISSING


async def test_a_new_cookie_escapes_no_rate_limit_and_a_repeat_makes_one_run(user, arrive):
    nodes = public(asking(mode="message"), rate_limit={"per_caller": 2, "window": "1h"})
    await user.publish(nodes)
    guest, message = await arrive(), {"conversation": "one", "text": "Hi"}
    for _ in range(2):
        ok(await guest.post("/files", content="A note"))
        ok(await guest.post("/messages", json=message, headers={"Idempotency-Key": "same"}))
    assert len(await guest.turns()) == 1
    again = await arrive()
    assert refusal(await again.post("/messages", json=message)) == (429, "rate_limited")
    assert refusal(await again.post("/files", content="A note")) == (429, "rate_limited")
