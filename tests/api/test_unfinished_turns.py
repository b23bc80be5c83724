"""A chat turn that fails or is stopped: what the next turn's model and the visitor learn of it."""

import asyncio
from itertools import pairwise

import openai
import pytest
from aiohttp import web
from pymongo import MongoClient

from tests.api.test_chat_page import arrive, public  # noqa: F401
from tests.cli.terminal import Terminal
from tests.guardrail.flows import EMAIL, leaked, mask
from tests.support.approvals import REFUND, decide, pending, refunds
from tests.support.chats import Gate, TextFollower
from tests.support.provider import Call, Fail, Say, Wait, in_order
from tests.support.user import ok
from tests.support.waiting import until
from tests.trigger.test_completions import ask, client_of

TURNS = "/workflows/flow/conversations/c/turns"
PAY = {"type": "http", "connection": "shop", "method": "POST", "url": "/pay?token=hidden"}
BROKEN = {"type": "transform", "value": "{event.missing}"}
REFUND_30 = Call("refund", {"amount": 30})


def refunding(*, memory, approval="never", **helper):
    nodes = refunds("chat_trigger", approval=approval)
    nodes["helper"] |= helper
    if memory:
        nodes["helper"]["uses"]["memory"] = "notes"
        nodes["notes"] = {"type": "memory"}
    return nodes


@pytest.fixture(params=[False, True], ids=["transcript", "memory"])
def memory(request):
    return request.param


async def next_history(author, model, memory):
    """What the model is given with the next message, once the workflow is a plain one."""
    await author.publish(refunding(memory=memory))
    model.script = lambda _: Say("Nine to five")
    await author.run("What are your hours?", conversation="c")
    *history, last = model.requests[-1].history
    assert (last, model.rejections) == (("user", "What are your hours?"), [])
    return history


async def test_a_turn_that_fails_after_its_refund_is_known_to_the_model_and_the_visitor(
    author,
    model,
    shop,
    memory,
    arrive,  # noqa: F811
):
    def refunds_once(seen):
        if not seen.tool_results:
            return REFUND_30
        return Fail(400) if seen.user == "Refund me" else Say("That is already done.")

    model.script = refunds_once
    await author.publish(public(refunding(memory=memory)))
    guest = await arrive()
    failed = (await guest.events(await guest.say("Refund me")))[-1]
    assert (failed["status"], failed["writes"]) == (
        "failed",
        [{"name": "refund", "outcome": "done", "count": 1}],
    )
    assert (await guest.turns())[0]["progress"] == failed
    again = (await guest.events(await guest.say("Refund me, please")))[-1]
    assert (again["reply"], shop.paths) == ("That is already done.", ["/refunds/30"])
    assert "Already done, and not to be done again: refund" in model.requests[-1].history[-2][1]


@pytest.mark.parametrize(
    "steps",
    [
        ["start", "pay", "broken", "helper"],
        ["start", "helper", "pay", "broken"],
        ["start", "pay", "helper"],
    ],
    ids=["before the agent", "after the agent", "in the agent"],
)
async def test_a_steps_write_is_told_by_its_name_alone(author, model, memory, steps):
    nodes = refunding(memory=memory) | {"pay": PAY}
    nodes |= {"broken": BROKEN} if "broken" in steps else {}
    model.script = lambda _: Say("Paying") if "broken" in steps else Fail(400)
    await author.publish(nodes | {id_: nodes[id_] | {"next": to} for id_, to in pairwise(steps)})
    assert (await author.run("Pay", conversation="c"))["status"] == "failed"
    asked, (role, note) = await next_history(author, model, memory)
    assert (asked, role) == (("user", "Pay"), "assistant")
    assert note.endswith("Already done, and not to be done again: pay.]")


async def test_a_refund_is_told_though_the_workflow_answers_for_the_failed_agent(
    author, model, memory
):
    nodes = refunding(memory=memory, on_error="branch", next={"error": "sorry"})
    model.script = in_order(REFUND_30, Fail(400))
    await author.publish(nodes | {"sorry": {"type": "transform", "value": "Sorry, try again"}})
    assert (await author.run("Refund me", conversation="c"))["status"] == "succeeded"
    history = await next_history(author, model, memory)
    assert [role for role, _ in history] == ["user", "assistant", "tool", "assistant"]
    assert "not to be done again: refund" in history[-1][1]


async def test_a_refund_is_told_though_the_answer_was_empty(author, model):
    nodes = refunding(memory=False, next="mute") | {"mute": {"type": "transform", "value": ""}}
    model.script = in_order(REFUND_30, Say("Refunded"))
    await author.publish(nodes)
    await author.run("Refund me", conversation="c")
    history = await next_history(author, model, memory=False)
    assert "not to be done again: refund" in history[-1][1]


async def test_an_openai_client_is_told_of_the_refund_in_the_error(author, model):
    model.script = in_order(REFUND_30, Fail(400))
    await author.publish(refunding(memory=False))
    async with client_of(author) as client:
        with pytest.raises(openai.APIStatusError, match="Already done: refund"):
            await ask(client)


@pytest.mark.parametrize(("ending", "said"), [(Fail(400), "Sorry\n\n"), (Say(""), "")])
async def test_an_apology_or_a_silence_does_not_hide_the_refund(author, model, ending, said):
    model.script = lambda seen: ending if seen.tool_results else REFUND_30
    nodes = refunding(memory=False, on_error="branch", next={"error": "sorry"})
    await author.publish(nodes | {"sorry": {"type": "transform", "value": "Sorry"}})
    run = await author.run("Refund me", conversation="c")
    assert (run["status"], [each["name"] for each in run["writes"]]) == ("succeeded", ["refund"])
    async with client_of(author) as client:
        answer = (await ask(client)).choices[0].message.content
    assert answer == f"{said}[This turn was not answered in full. Already done: refund.]"


async def test_an_openai_client_is_told_of_a_file_that_a_tool_fetched(author, model, shop):
    shop.answer = lambda _: web.Response(body=b"%PDF-1.4", content_type="application/pdf")
    model.script = in_order(REFUND_30, Say("Here it is"))
    await author.publish(refunding(memory=False))
    async with client_of(author) as client:
        said, route = (await ask(client)).choices[0].message.content.split(": /api/v1")
    assert said == "Here it is\n\n[File 30.pdf"
    assert (await author.api.get(route.removesuffix("]"))).content == b"%PDF-1.4"


async def test_a_failed_turn_that_did_nothing_is_left_out_and_a_retried_one_has_no_note(
    author, model, memory
):
    model.script = in_order(Fail(400), REFUND_30, Fail(400), Say("Refunded"))
    await author.publish(refunding(memory=memory))
    await author.run("Hello", conversation="c")
    run = await author.run("Refund me", conversation="c")
    ok(await author.api.post(f"/runs/{run['id']}/retry"))
    await author.ended(run["id"])
    history = await next_history(author, model, memory)
    assert (history[0], history[-1]) == (("user", "Refund me"), ("assistant", "Refunded"))


async def test_a_write_that_a_stop_cut_off_may_have_been_done(author, model, shop, memory, arrive):  # noqa: F811
    done = asyncio.Event()
    model.script, shop.answer = in_order(REFUND_30, Say("Fine")), lambda _: done.wait()
    await author.publish(public(refunding(memory=memory)))
    guest = await arrive()
    await guest.say("Refund me")
    await until(lambda: shop.received)
    ok(await guest.post("/conversations/one/stop"))
    await guest.events(await guest.say("Never mind"))
    done.set()
    stopped = (await guest.turns())[1]["progress"]
    assert (stopped["parts"][0]["status"], stopped["writes"][0]["outcome"]) == ("unknown",) * 2
    assert "may or may not have run" in model.requests[-1].tool_results[0]
    assert "May or may not have been done" in model.requests[-1].history[-2][1]


async def test_a_turn_that_waits_for_approval_tells_what_it_has_done_so_far(author, model, memory):
    nodes = refunding(memory=memory) | {"voucher": REFUND}
    nodes["helper"]["uses"]["tools"] = ["refund", "voucher"]
    model.script = in_order(REFUND_30, Call("voucher", {"amount": 5}))
    await author.publish(nodes)
    asked = await pending(author, (await author.start("Both", conversation="c"))["id"])
    note = (await next_history(author, model, memory))[-1][1]
    assert note == "[This is waiting for approval. Already done, and not to be done again: refund.]"
    ok(await decide(author, asked, "reject"))
    await author.ended(asked["run_id"])


async def test_a_turn_that_failed_with_its_approval_not_given_is_known_to_have_done_nothing(
    author, model, memory
):
    nodes = refunding(memory=memory, approval="always")
    nodes["start"]["next"] = ["helper", "ask"]
    nodes |= {"ask": {"type": "approval", "message": "Go on?", "next": {"rejected": "broken"}}}
    model.script = in_order(REFUND_30)
    await author.publish(nodes | {"broken": BROKEN})
    run = (await author.start("Refund me", conversation="c"))["id"]

    async def both():
        awaiting = (await author.get(run))["awaiting"]
        return len(awaiting) == 2 and next(each for each in awaiting if each["kind"] == "step")

    ok(await decide(author, {"id": (await until(both))["approval"]}, "reject"))
    await author.ended(run)
    assert await next_history(author, model, memory) == [
        ("user", "Refund me"),
        ("assistant", "[This turn failed before it was finished. It changed nothing.]"),
    ]


async def test_a_stopped_answer_keeps_what_was_read_and_has_an_unknown_cost(author, model, memory):
    never = Gate()
    model.script = in_order([Say("I will refund "), Wait(never), Say("you")])
    await author.publish(refunding(memory=memory))
    run = await author.start("Refund me", conversation="c")
    screen = TextFollower(author, run["id"]).connect()
    await screen.shows("I will refund ")
    [stopped] = ok(await author.api.post("/workflows/flow/conversations/c/stop"))["items"]
    await screen.connection
    [turn] = ok(await author.api.get(TURNS))["items"]
    assert (screen.text, stopped["partial_reply"], turn["partial_reply"]) == ("I will refund ",) * 3
    asked, (_, said) = await next_history(author, model, memory)
    assert asked == ("user", "Refund me")
    assert said.startswith("I will refund \n\n[This turn was stopped")
    assert (stopped["usage"]["cost"], (await author.runs())[1]["usage"]["cost"]) == (None, None)


async def test_a_stopped_request_is_not_joined_to_the_next(author, model, memory):
    never = Gate()
    model.script = in_order([Wait(never), Say("Never")], Say("Nine to five"))
    await author.connect_model(model, "anthropic", "other")
    nodes = refunding(memory=memory)
    await author.publish(nodes | {"mini": nodes["mini"] | {"connection": "other"}})
    run = await author.start("Refund me", conversation="c")
    await until(lambda: never.reached)
    ok(await author.api.post(f"/runs/{run['id']}/cancel"))
    await author.run("What are your hours?", conversation="c")
    asked, (_, note), last = model.requests[-1].history
    assert (asked, last) == (("user", "Refund me"), ("user", "What are your hours?"))
    assert "was stopped" in note


async def test_a_failed_turn_reaches_the_next_model_masked(author, model, shop, memory):
    nodes = refunding(memory=memory)
    nodes["start"]["next"] = "hide"
    model.script = in_order(REFUND_30, Fail(400), Say("Done"))
    shop.answer = lambda _: {"refunded": EMAIL}
    await author.publish(nodes | {"hide": mask(next="helper")})
    for message in (f"Refund {EMAIL}", "Well?"):
        await author.run(message, conversation="c")
    assert (leaked(model), model.requests[-1].tool_results) == ([], ['{"refunded": "<EMAIL_1>"}'])


async def test_turns_that_the_last_release_stored_are_told_too(author, model, memory, deployment):
    model.script = in_order(REFUND_30, Fail(400))
    await author.publish(refunding(memory=memory))
    run = await author.run("Refund me", conversation="c")

    async def has_ended():
        return (await author.runs())[0]["ended_at"]

    await until(has_ended)
    with MongoClient(deployment.mongo.url) as client:
        client.sabar.runs.update_one({"_id": run["id"]}, {"$unset": {"needs_note": ""}})
        client.sabar.memories.update_many({"run": run["id"]}, {"$unset": {"note": "", "seq": ""}})
    history = await next_history(author, model, memory)
    assert [role for role, _ in history] == ["user", "assistant", "tool", "assistant"]


async def test_the_terminal_says_what_was_done_at_once_and_when_it_resumes(author, model, tmp_path):
    model.script = in_order(REFUND_30, Fail(400))
    await author.publish(refunding(memory=False))
    sabar = Terminal(tmp_path, SABAR_URL=author.url, SABAR_API_KEY=author.key)
    failed = await sabar("chat", "flow", "--conversation", "c", stdin="Refund me", status=1)
    assert failed.err.endswith("  already done: refund\n")
    resumed = await sabar("chat", "flow", "--conversation", "c")
    assert resumed.err == "> Refund me\n(failed)\n  already done: refund\n"
