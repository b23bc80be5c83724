"""After a mask, the provider's log holds no original, whichever way it might have come."""

import json
import re

import pytest
from aiohttp import web

from tests.guardrail.flows import (
    EMAIL,
    MASKED,
    MESSAGE,
    ONCE,
    OTHER,
    echo,
    leaked,
    mailer,
    mask,
    masked_agent,
    using,
)
from tests.support.approvals import decide, pending
from tests.support.chats import agent
from tests.support.provider import WIRES, Call, Fail, Say, Think, in_order
from tests.support.user import ok

MEMORY = {"type": "memory", "key": "shared"}


def repeat(seen):
    return Say(f"You said: {seen.user}")


@pytest.fixture
def author(author, model, shop):
    model.script, shop.answer = repeat, echo
    return author


def with_mailer(nodes, **settings):
    nodes["helper"]["uses"] = nodes["helper"]["uses"] | {"tools": ["mail"]}
    return nodes | {"mail": mailer(**settings)}


async def test_placeholders_are_masked_and_the_authors_words_are_not(author, model):
    roads = "{event.body} {event.body.from} {outputs.start.raw} {outputs.keep.raw} {state.from}"
    nodes = masked_agent(instructions=f"We are help@acme.com. {roads}", message="{event.body.text}")
    nodes["start"]["next"] = "keep"
    nodes["keep"] = {"type": "set_state", "values": {"from": "{input.from}"}, "next": "hide"}
    nodes["hide"]["input"] = "{input.text}"
    await author.publish(nodes)
    run = await author.run({"text": MESSAGE, "from": f"Paul\n{OTHER}"})
    assert leaked(model) == []
    assert model.requests[0].user == MASKED
    assert model.requests[0].instructions.startswith("We are help@acme.com. {")
    assert model.requests[0].instructions.count("<EMAIL_2>") == 5
    assert (await author.steps(run["id"]))["helper"]["input"]["message"] == MASKED


async def test_classify_checks_and_fallbacks_see_no_original(author, model):
    model.script = in_order(
        Say('{"jailbreak": false}'), Say('{"classification": "a"}'), Fail(500), Say("Done")
    )
    nodes = masked_agent(message="{event.body}")
    reads = {"input": "{event.body}", "uses": using()}
    nodes["hide"]["next"] = "gate"
    nodes["gate"] = {"type": "guardrails", "checks": {"jailbreak": True}, **reads}
    nodes["gate"]["next"] = {"pass": "sort"}
    nodes["sort"] = {"type": "classify", "categories": ["a", "b"], "next": {"a": "helper"}, **reads}
    await author.publish(nodes | {"mini": ONCE | {"fallbacks": ["spare"]}})
    assert (await author.run(MESSAGE))["last_output"] == "Done"
    assert [seen.user for seen in model.requests] == [MASKED] * 4


async def test_a_conversation_keeps_its_tokens_and_masks_its_history(author, model):
    await author.publish(masked_agent("chat_trigger"))
    await author.run(MESSAGE, conversation="c")
    await author.run(f"{OTHER}, not {EMAIL}", conversation="c")
    assert leaked(model) == []
    assert [text for _, text in model.requests[1].history] == [
        MASKED,
        f"You said: {MASKED}",
        "<EMAIL_2>, not <EMAIL_1>",
    ]


async def test_memory_from_before_the_mask_is_masked(author, model):
    nodes = with_mailer(masked_agent(uses=using(memory="notes")) | {"notes": MEMORY})
    bare = {key: node for key, node in nodes.items() if key != "hide"}
    model.script = in_order(Call("mail", {"to": EMAIL}), Say(f"Sent to {EMAIL}"), Say("Yes"))
    await author.publish(bare | {"start": {"type": "manual", "next": "helper"}})
    await author.run(MESSAGE)
    model.requests.clear()
    await author.publish(nodes)
    assert (await author.run("Was it sent?"))["last_output"] == "Yes"
    assert leaked(model) == []
    assert json.dumps(model.requests[0].body).count("<EMAIL_1>") == 4


async def test_a_remembered_token_still_means_its_own_value(author, model, shop):
    await author.publish(with_mailer(masked_agent(uses=using(memory="notes")) | {"notes": MEMORY}))
    await author.run(EMAIL)

    def mail_the_first(seen):
        return Say("Sent") if seen.tool_results else Call("mail", {"to": seen.history[0][1]})

    model.script = mail_the_first
    await author.run(OTHER)
    assert [text for _, text in model.requests[1].history] == [
        "<EMAIL_2>",
        "You said: <EMAIL_2>",
        "<EMAIL_1>",
    ]
    assert (echo(shop.received[0])["to"], leaked(model)) == (EMAIL, [])


async def test_a_token_in_a_clients_own_history_unmasks_to_nothing(author, model, shop):
    def mail_the_old_one(seen):
        return Say("Oh") if seen.tool_results else Call("mail", {"to": seen.history[1][1]})

    model.script = mail_the_old_one
    await author.publish(with_mailer(masked_agent("chat_trigger")))
    said = [("user", EMAIL), ("assistant", "<EMAIL_1>"), ("user", OTHER)]
    body = {"model": "flow", "messages": [{"role": r, "content": text} for r, text in said]}
    ok(await author.api.post(f"{author.url}/v1/chat/completions", json=body))
    assert (shop.received, leaked(model)) == ([], [])
    assert "unknown_mask" in model.requests[1].tool_results[0]


async def test_a_memory_keyed_by_a_token_is_refused(author):
    notes = MEMORY | {"key": "{input}"}
    await author.publish(masked_agent(uses=using(memory="notes")) | {"notes": notes})
    assert "someone else in each run" in (await author.run(EMAIL))["error"]["message"]


@pytest.mark.parametrize("wire", WIRES)
async def test_a_tool_gets_its_kinds_back_and_its_result_is_masked(user, model, shop, wire):
    await user.connect_model(model, wire)
    await user.connect("shop", "http", base_url=shop.url)
    shop.answer = lambda received: echo(received) | {"copy": OTHER}
    asked = Call("mail", {"to": "<EMAIL_1>", "text": "<CARD_1>"})
    model.script = in_order([Think("Hm"), asked], Say("Sent"))
    await user.publish(with_mailer(masked_agent()))
    assert (await user.run(MESSAGE))["last_output"] == "Sent"
    assert echo(shop.received[0]) == {"to": EMAIL, "text": "<CARD_1>"}
    result = json.loads(model.requests[1].tool_results[0])
    assert result == {"to": "<EMAIL_1>", "text": "<CARD_1>", "copy": "<EMAIL_2>"}
    assert leaked(model, "^[^<]") == []


async def test_an_approver_sees_the_value_and_the_model_does_not_see_the_edit(author, model, shop):
    model.script = in_order(Call("mail", {"to": "<EMAIL_1>"}), Say("Sent"))
    approval = {"when": '{args.to}.endsWith(".fr")'}
    await author.publish(with_mailer(masked_agent(), approval=approval))
    run = await author.start(MESSAGE)
    request = await pending(author, run["id"])
    assert request["arguments"] == {"to": EMAIL}
    ok(await decide(author, request, arguments={"to": OTHER}, comment=f"Not {EMAIL}"))
    assert (await author.ended(run["id"]))["last_output"] == "Sent"
    assert ([echo(each)["to"] for each in shop.received], leaked(model)) == ([OTHER], [])


async def test_refusals_errors_and_cut_results_give_nothing_away(author, model, shop):
    answers = [
        web.Response(status=404, text=f"No such page: /to/{EMAIL.replace('@', '%40')}"),
        web.Response(status=400, text="." * 985 + f" {OTHER}"),
        web.Response(text="word " * 397 + OTHER),
    ]
    shop.answer = lambda _: answers.pop(0)
    calls = [Call("mail", {"to": "x", "text": ["<EMAIL_1>"]})] + [Call("mail", {"to": "a@b"})] * 3
    model.script = in_order(*calls, Say("Done"))
    await author.publish(with_mailer(masked_agent(), max_result_chars=2000))
    assert (await author.run(MESSAGE))["last_output"] == "Done"
    assert (answers, leaked(model)) == ([], [])
    assert "<EMAIL_1>" in model.requests[-1].tool_results[0]


async def test_a_child_run_inherits_the_mask_and_its_table(author, model, shop):
    child = with_mailer(masked_agent())
    del child["hide"]
    await author.publish(child | {"start": {"type": "manual", "next": "helper"}}, "child")
    tool = {"type": "workflow_tool", "workflow": "child", "description": "Ask.", "effect": "read"}
    tool |= {"input": "{event.body}", "parameters": {}}
    await author.publish(masked_agent(uses=using(tools=["ask"])) | {"ask": tool})
    model.script = in_order(Call("ask"), Call("mail", {"to": "<EMAIL_1>"}), Say("Sent"), Say("Ok"))
    assert (await author.run(MESSAGE))["last_output"] == "Ok"
    assert (echo(shop.received[0])["to"], leaked(model)) == (EMAIL, [])


async def test_a_childs_conversation_keeps_the_meaning_of_each_parents_tokens(author, model):
    chat = {"start": {"type": "chat_trigger", "next": "helper"}, "helper": agent(), "mini": ONCE}
    await author.publish(chat, "child")
    send = {"type": "message_agent", "workflow": "child", "conversation": "same"}
    await author.publish(
        {"start": {"type": "manual", "next": "hide"}, "hide": mask(next="send"), "send": send}
    )
    await author.run(EMAIL)
    await author.run(OTHER)
    said = [text for _, text in model.requests[1].history]
    assert said == ["<EMAIL_2>", "You said: <EMAIL_2>", "<EMAIL_1>"]


async def test_items_share_tokens_and_what_follows_the_split_is_masked(author, model):
    nodes = masked_agent(instructions="{event.body}")
    nodes["start"]["next"] = "each"
    nodes["each"] = {"type": "split", "items": "{input}", "next": "hide"}
    nodes["hide"]["next"] = "all"
    await author.publish(nodes | {"all": {"type": "collect", "next": "helper"}})
    await author.run([EMAIL, OTHER] * 5)
    [seen] = model.requests
    assert json.loads(seen.user) == json.loads(seen.instructions) == json.loads(seen.user)[:2] * 5
    assert (len(set(json.loads(seen.user))), leaked(model)) == (2, [])


async def test_names_are_looked_for_once_in_each_text(author, model):
    def script(seen):
        if seen.model == "finder":
            return Say(json.dumps({"names": re.findall("Awa|Moussa", seen.user)}))
        return Say("Noted")

    model.script = script
    nodes = masked_agent("chat_trigger", {"names": True}, instructions="Said: {event.body}")
    nodes["hide"]["uses"] = {"model": "finder"}
    await author.publish(nodes | {"finder": ONCE | {"model": "finder"}})
    await author.run("I am Awa", conversation="c")
    await author.run("Awa and Moussa", conversation="c")
    read = [seen.user for seen in model.requests if seen.model == "finder"]
    assert read == [
        "I am Awa",
        "Said: I am <NAME_1>",
        "<NAME_1> and Moussa",
        "Said: <NAME_1> and <NAME_2>\n\nNoted",
    ]
    model.requests[:] = [seen for seen in model.requests if seen.model != "finder"]
    assert leaked(model, "Awa", "Moussa") == []


async def test_a_mask_that_failed_lets_nothing_through(author, model):
    model.script = lambda seen: Fail(400)
    nodes = masked_agent(checks={"names": True})
    nodes["hide"] |= {"uses": {"model": "finder"}, "on_error": "continue"}
    await author.publish(nodes | {"finder": ONCE | {"model": "finder"}})
    error = (await author.run("I am Awa"))["error"]
    assert (error["code"], error["node"]) == ("guardrail_failed", "helper")
    assert {seen.model for seen in model.requests} == {"finder"}
