"""Forks, on the running platform."""

import json

from aiohttp import web

from tests.support.approvals import REFUND, refund_then_report, refunds
from tests.support.chats import MODEL, agent, chat
from tests.support.flows import one_step
from tests.support.provider import Call, Say
from tests.support.user import ok, refusal
from tests.support.waiting import until


def post(url, **keys):
    return {"type": "http", "connection": "shop", "method": "POST", "url": url, **keys}


ORDER = {
    "start": {"type": "manual", "next": "helper"},
    "helper": agent(next="note"),
    "note": {"type": "set_state", "values": {"to": "ana"}, "next": "send"},
    "send": post("/mail/{state.to}"),
    "mini": MODEL,
}


async def ask(user, run, node, route="fork", **fields):
    return await user.api.post(f"/runs/{run['id']}/{route}", json={"from_node": node, **fields})


async def fork(user, run, node, **fields):
    return ok(await ask(user, run, node, wait=True, **fields))


def recording(model, reply=lambda _: Say("Fine")):
    heard = []
    model.script = lambda seen: heard.append(seen) or reply(seen)
    return heard


async def test_a_fork_reuses_earlier_steps_and_is_linked_to_its_untouched_source(
    author, model, shop
):
    heard = recording(model)
    await author.publish(ORDER)
    source = await author.run("Hello")
    shown = ok(await ask(author, source, "send", "fork/preview"))
    assert [each["node"] for each in shown["reused"]] == ["start", "helper", "note"]
    [write] = shown["writes"]
    assert (write["approval"], write["calls"][0]["call"]["input"]["url"]) == ("never", "/mail/ana")
    assert len(await author.runs()) == 1

    forked = await fork(author, source, "send", state={"to": "bo"})
    assert (len(heard), shop.paths) == (1, ["/mail/ana", "/mail/bo"])
    assert len({each.headers["idempotency-key"] for each in shop.received}) == 2
    assert forked["forked_from"] == {"run": source["id"], "node": "send"}
    assert (forked["usage"]["input_tokens"], forked["outputs"]["helper"]["raw"]) == (0, "Fine")
    assert await author.get(source["id"]) == source
    [listed] = ok(await author.api.get(f"/runs/{source['id']}/forks"))["items"]
    assert listed["id"] == forked["id"]
    steps = ok(await author.api.get(f"/runs/{source['id']}/compare/{forked['id']}"))["steps"]
    assert [each["change"] for each in steps] == ["reused"] * 3 + ["changed"]


async def test_a_fork_runs_on_a_draft_that_fits_and_once_for_a_key(author, model, shop):
    recording(model)
    await author.publish(ORDER)
    source = await author.run("Hello")
    ok(await author.save(ORDER | {"helper": post("/x", next="note")}))
    refused = await ask(author, source, "send", draft=True)
    assert refusal(refused) == (409, "draft_does_not_fit")
    assert "'helper' was of the type agent" in refused.json()["detail"]
    assert refusal(await ask(author, source, "mini")) == (422, "invalid_fork")
    assert refusal(await ask(author, source, "send", state=[1])) == (422, "invalid_request")

    ok(await author.save(ORDER | {"send": post("/sms")}))
    body, key = {"from_node": "send", "draft": True, "wait": True}, {"Idempotency-Key": "1"}
    route = f"/runs/{source['id']}/fork"
    first, second = [ok(await author.api.post(route, json=body, headers=key)) for _ in range(2)]
    assert (first, first["version"], shop.paths[1:]) == (second, None, ["/sms"])


async def differences(user, source, forked):
    steps = ok(await user.api.get(f"/runs/{source['id']}/compare/{forked['id']}"))["steps"]
    return {each["id"]: each for each in steps if each["differs"]}


async def test_a_comparison_finds_a_failed_tool_another_state_and_another_setting(
    author, model, shop
):
    model.script = lambda seen: Say("Fine") if seen.tool_results else Call("refund", {"amount": 1})
    nodes = refunds(approval="never") | {"after": {"type": "transform", "value": "Bye"}}
    nodes["helper"]["next"] = "after"
    await author.publish(nodes)
    source = await author.run("Hello")
    assert await differences(author, source, await fork(author, source, "helper")) == {}

    edited = await fork(author, source, "helper", state={"tone": "dry"})
    [pair] = (await differences(author, source, edited)).values()
    assert (pair["differs"], pair["right"]["state"]) == (["state"], {"tone": "dry"})

    ok(await author.save(nodes | {"mini": MODEL | {"temperature": 0.9}}))
    warmer = await fork(author, source, "helper", draft=True)
    [pair] = (await differences(author, source, warmer)).values()
    assert (pair["differs"], [*pair["right"]["settings"]]) == (["settings"], ["mini"])
    assert await differences(author, source, await fork(author, source, "after", draft=True)) == {}

    shop.answer = lambda _: web.Response(status=404)
    [pair] = (await differences(author, source, await fork(author, source, "helper"))).values()
    assert (pair["differs"], pair["right"]["status"]) == (["calls"], "succeeded")


async def test_a_write_tool_asks_again_and_has_the_rights_of_whoever_forked(author, model, shop):
    model.script = refund_then_report
    await author.publish(refunds(rights={"role": "owner"}))
    source = await author.run("Refund me")
    approval = source["awaiting"][0]["approval"]
    ok(await author.api.post(f"/approvals/{approval}", json={"decision": "approve"}))
    await author.ended(source["id"])
    [awaited] = (await fork(author, source, "helper"))["awaiting"]
    assert awaited["approval"] != approval

    editor = ok(await author.api.post("/keys", json={"name": "e", "role": "editor"}))["key"]
    author.api.headers["Authorization"] = f"Bearer {editor}"
    assert "no right to this tool" in (await fork(author, source, "helper"))["last_output"]
    assert len(shop.received) == 1


async def test_a_fork_of_a_turn_has_its_history_adds_nothing_and_is_erased_with_it(author, model):
    recording(model, lambda seen: Say(f"Re {seen.user}"))
    for name, memory in (("plain", {}), ("keeping", {"memory": "notes"})):
        nodes = chat(uses={"model": "mini", **memory})
        await author.publish(nodes | ({"notes": {"type": "memory"}} if memory else {}), name)
        turns = [await author.run(text, name, conversation="c") for text in ("1", "2", "3")]
        forked = await fork(author, turns[1], "helper")
        again = await fork(author, forked, "chat")
        later = await author.run("4", name, conversation="c")
        sent = [(await author.steps(r["id"]))["helper"]["input"] for r in (forked, again, later)]
        assert [each["history"] for each in sent] == [2, 2, 6]
        assert (forked["conversation"], forked["last_output"]) == (None, "Re 2")
        ok(await author.api.delete(f"/workflows/{name}/conversations/c"))
        assert await author.runs(workflow=name) == []


async def test_an_agent_that_only_the_draft_has_reads_the_memory_as_it_was(author, model):
    recording(model)
    nodes = chat(uses={"model": "mini", "memory": "notes"}) | {"notes": {"type": "memory"}}
    await author.publish(nodes)
    await author.run("1", conversation="c")
    await author.publish(nodes | {"helper": {"type": "transform", "value": 1}})
    source = await author.run("2", conversation="c")
    await author.publish(nodes)
    await author.run("3", conversation="c")
    forked = await fork(author, source, "helper", draft=True)
    assert (await author.steps(forked["id"]))["helper"]["input"]["history"] == 2


async def test_tokens_unmask_and_masks_hold_once_the_source_is_deleted(author, model, shop):
    shop.answer = lambda _: {"also": "bo@example.com"}
    heard = recording(
        model, lambda seen: Say("Sent") if seen.tool_results else Call("mail", {"to": seen.user})
    )
    mail = {"type": "tool", "description": "Mails.", "effect": "write", "unmask": "email"}
    await author.publish(
        one_step(type="guardrails", mode="mask", checks={"pii": True}, next="helper")
        | {"helper": agent(uses={"model": "mini", "tools": "mail"}), "mini": MODEL}
        | {"mail": mail | {"block": post("/", body="{args}")}}
    )
    source = await author.run("ana@example.com")
    ok(await author.api.post(f"/runs/{source['id']}/cancel"))
    first = await fork(author, source, "helper")
    ok(await author.api.post(f"/runs/{first['id']}/cancel"))
    ok(await author.api.delete(f"/runs/{source['id']}"))
    forked = await fork(author, first, "helper")
    ok(await author.api.delete(f"/runs/{first['id']}"))
    approval = forked["awaiting"][0]["approval"]
    ok(await author.api.post(f"/approvals/{approval}", json={"decision": "approve"}))
    await author.ended(forked["id"])
    assert json.loads(shop.received[0].body) == {"to": "ana@example.com"}
    assert (heard[-1].user, heard[-1].tool_results) == ("<EMAIL_1>", ['{"also": "<EMAIL_2>"}'])


async def test_the_workspace_is_as_it_was_at_the_node_and_files_outlive_the_source(author):
    def adding(letter, **keys):
        code = (
            f"def main(input):\n  open('log', 'a').write('{letter}')\n  return open('log').read()"
        )
        return {"type": "code", "code": code, "workspace": True, **keys}

    await author.publish(one_step(**adding("a", next="b")) | {"b": adding("b")})
    upload = ok(await author.api.post("/files", params={"name": "log"}, content="0"))["id"]
    source = await author.run(attachments=[upload])
    first = await fork(author, source, "b")
    ok(await author.api.delete(f"/runs/{source['id']}"))
    second = await fork(author, first, "b")
    assert [run["last_output"] for run in (source, first, second)] == ["0ab"] * 3
    made = source["outputs"]["step"]["files"][0]["file"]
    ok(await author.api.delete(f"/runs/{first['id']}"))
    assert (await author.api.get(f"/files/{made}")).text == "0a"
    ok(await author.api.delete(f"/runs/{second['id']}"))
    assert [(await author.api.get(f"/files/{f}")).status_code for f in (made, upload)] == [404] * 2


async def test_a_fork_of_a_child_has_no_parent_and_a_question_in_it_can_be_answered(author):
    question = {"type": "chat_respond", "mode": "question", "message": "Which?"}
    await author.publish({"chat": {"type": "chat_trigger", "next": "q"}, "q": question}, "asker")
    await author.publish(one_step(type="message_agent", workflow="asker"))
    parent = await author.run("Hi")
    [write] = ok(await ask(author, parent, "step", "fork/preview"))["writes"]
    assert write["workflow"] == "asker"
    [child] = await until(lambda: author.runs(workflow="asker"))
    forked = await fork(author, child, "q")
    call = forked["awaiting"][0]["call"]
    ok(await author.api.post(f"/runs/{forked['id']}/calls/{call}", json={"result": "That"}))
    assert (forked["parent"], (await author.ended(forked["id"]))["last_output"]) == (None, "That")
    assert (await author.get(parent["id"]))["status"] == "waiting"


async def test_a_fork_of_a_child_is_still_under_its_parents_mask(author, model):
    heard = recording(model)
    await author.publish(chat(message="{input} or bo@example.com"), "inner")
    nodes = one_step(type="guardrails", mode="mask", checks={"pii": True}, next="tell")
    await author.publish(nodes | {"tell": {"type": "message_agent", "workflow": "inner"}})
    await author.run("ana@example.com")
    [child] = await author.runs(workflow="inner")
    await fork(author, child, "helper")
    assert [seen.user for seen in heard] == ["<EMAIL_1> or <EMAIL_2>"] * 2


async def test_a_turns_fork_has_the_workspace_of_that_turn_and_leaves_the_real_one(author):
    code = "def main(input):\n  open('log', 'a').write(input)\n  return open('log').read()"
    step = {"type": "code", "code": code, "workspace": True, "input": "{input}"}
    await author.publish({"chat": {"type": "chat_trigger", "next": "step"}, "step": step})
    turns = [await author.run(text, conversation="c") for text in "abc"]
    forked = await fork(author, turns[1], "step")
    ok(await author.api.delete(f"/runs/{forked['id']}"))
    later = await author.run("d", conversation="c")
    assert (forked["last_output"], later["last_output"]) == ("ab", "abcd")


async def test_a_tool_that_an_mcp_client_called_is_forked_as_a_step(author, shop):
    served = {"type": "mcp_server", "path": "in", "uses": {"tools": "refund"}}
    await author.publish({"served": served, "refund": REFUND | {"approval": "never"}})
    source = await author.run({"tool": "refund", "arguments": {"amount": 3}})
    for node in ("served", "refund"):
        [write] = ok(await ask(author, source, node, "fork/preview", draft=True))["writes"]
        assert (write["tool"], write["made"]) == ("refund", 1)
        await fork(author, source, node)
    assert shop.paths == ["/refunds/3"] * 3
