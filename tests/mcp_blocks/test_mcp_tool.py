"""Which of a server's tools an agent gets, and under what names."""

import asyncio
from itertools import count

import pytest

from sabar.blocks.mcp_tool import McpTool
from tests.mcp_blocks.flows import agent, awaits, mcp_tool, outcome
from tests.support.mcp_peers import ScriptedMcp, text, tool
from tests.support.provider import WIRES, Call, Say, in_order
from tests.support.user import ok


@pytest.mark.parametrize(
    ("choice", "offered"),
    [
        ({}, ["gh__create_issue", "gh__find", "gh__wipe"]),
        ({"include": ["find"]}, ["gh__find"]),
        ({"exclude": ["wipe"]}, ["gh__create_issue", "gh__find"]),
    ],
)
async def test_all_some_or_all_but_some(author, model, remote, choice, offered):
    model.script = in_order(Call("gh__wipe"), Say("Done"))
    await outcome(author, agent(gh=mcp_tool(**choice)))
    assert model.requests[0].tools == offered
    assert len(remote.calls) == ("gh__wipe" in offered)


@pytest.mark.parametrize(
    "typo", [{"include": ["wype"]}, {"exclude": ["wype"]}, {"tools": {"wype": {"effect": "write"}}}]
)
async def test_a_name_that_the_server_lacks_fails_the_pass(author, model, remote, typo):
    error = (await outcome(author, agent(gh=mcp_tool(**typo))))["error"]
    assert (error["node"], model.requests) == ("gh", [])
    assert "no tool 'wype'. It has: create_issue, find, wipe" in error["message"]


@pytest.mark.parametrize(
    ("settings", "effect", "approval"),
    [
        ({}, "write", "always"),
        ({"effect": "read"}, "read", "never"),
        ({"tools": {"x": {"effect": "read"}}}, "read", "never"),
        ({"effect": "read", "tools": {"x": {"effect": "write"}}}, "write", "always"),
        ({"approval": "always", "tools": {"x": {"effect": "read"}}}, "read", "always"),
        ({"tools": {"x": {"approval": "never"}}}, "write", "never"),
    ],
)
def test_a_tool_is_a_write_to_approve_unless_the_author_says_otherwise(settings, effect, approval):
    block = McpTool(connection="remote", **settings)
    offer = block.offer_of("x", "X", {})
    assert (offer.effect, offer.approval) == (effect, approval)


async def test_a_servers_claim_to_be_harmless_decides_nothing(author, model, remote):
    hints = {"readOnlyHint": True, "idempotentHint": True}
    remote.page = lambda _: {"tools": [tool("find"), tool("wipe", annotations=hints)]}
    remote.call = lambda *_: asyncio.Future()
    ok(await author.api.post("/connections/remote/test"))
    model.script = in_order(Call("gh__find"), Call("gh__wipe"))
    run = await outcome(author, agent(gh=mcp_tool(timeout=2, tools={"find": {"effect": "read"}})))
    assert "timeout" in model.requests[1].tool_results[0]
    assert [kind for kind, _ in awaits(run)] == ["outcome"]


async def test_each_tool_has_its_own_approval(author, model, remote):
    rules = {"find": {"effect": "read"}, "wipe": {"approval": {"when": "{args.rows} > 9"}}}
    calls = [Call("gh__find"), Call("gh__wipe", {"rows": 1}), Call("gh__wipe", {"rows": 10})]
    model.script = in_order(calls)
    run = await outcome(author, agent(gh=mcp_tool(approval=None, tools=rules)))
    assert (awaits(run), len(remote.calls)) == ([("tool", "gh/wipe")], 2)


@pytest.mark.parametrize(
    "mistake",
    [
        {"include": ["find"], "exclude": ["wipe"]},
        {"include": ["find"], "tools": {"wipe": {}}},
        {"tools": {"wipe": {"aproval": "always"}}},
        {"tools": {"wipe": {"approval": {"when": "{args.rows} >"}}}},
        {"connection": "shop"},
    ],
)
async def test_a_mistake_is_found_before_publishing(author, remote, mistake):
    errors = ok(await author.save(agent(gh=mcp_tool(**mistake))))["errors"]
    assert [each["node"] for each in errors] == ["gh"]


async def test_an_error_result_goes_back_to_the_model_as_a_failure(author, model, remote):
    remote.call = lambda *_: text("No such project") | {"isError": True}
    model.script = in_order(Call("gh__find"), Say("Sorry"))
    assert (await outcome(author, agent(gh=mcp_tool())))["status"] == "succeeded"
    assert model.requests[1].tool_results == ["Error (tool_error): No such project"]


@pytest.mark.parametrize("last", [None, "", "b", "c"])
async def test_every_page_is_read_and_a_repeated_cursor_ends_the_list(user, remote, last):
    following = {None: "b", "b": "c", "c": last}
    remote.page = lambda at: {"tools": [tool(at or "a")], "nextCursor": following[at]}
    assert ok(await user.api.post("/connections/remote/test"))["tools"] == ["a", "b", "c"]


async def test_a_server_s_order_does_not_reach_the_prompt(author, model, remote):
    def listing(order):
        schema = {"type": "object", "properties": dict(order([("a", {}), ("b", {})]))}
        return {
            "tools": [tool(name, inputSchema=dict(order(schema.items()))) for name in order("xy")]
        }

    model.script, remote.page = lambda _: Say("Done"), lambda _: listing(list)
    await outcome(author, agent(gh=mcp_tool()))
    remote.page = lambda _: listing(lambda items: list(items)[::-1])
    await author.run("Again")
    assert len({str(seen.sent["tools"]) for seen in model.requests}) == 1 < len(model.requests)


async def test_a_list_without_end_is_refused(user, remote):
    pages = count()
    remote.page = lambda _: {"tools": [], "nextCursor": str(next(pages))}
    assert "over 200 pages" in (await user.api.post("/connections/remote/test")).json()["detail"]


async def test_a_list_larger_than_a_nats_message_arrives_whole(user, remote):
    names = [f"tool-{number}" for number in range(150)]
    remote.page = lambda _: {"tools": [tool(name, description="x" * 10_000) for name in names]}
    assert ok(await user.api.post("/connections/remote/test"))["tools"] == names


@pytest.mark.parametrize("wire", WIRES)
async def test_names_are_distinct_stable_and_accepted_by_every_provider(user, model, wire):
    names = ["create_issue", "Créer un ticket", "搜索", "查找", "a.b", "a/b", "x" * 128, "x" * 127]

    def call_each(seen):
        return Say("Done") if seen.tool_results else [Call(name) for name in seen.tools]

    model.script = call_each
    await user.connect_model(model, wire)
    async with ScriptedMcp(*names) as one, ScriptedMcp(*names) as two:
        await user.connect("remote", "mcp", base_url=one.url)
        await user.connect("other", "mcp", base_url=two.url)
        nodes = agent(**{"gh": mcp_tool(), "Suivi d'équipe": mcp_tool(connection="other")})
        assert (await outcome(user, nodes))["last_output"] == "Done"
        assert [[call["name"] for call in each.calls] for each in (one, two)] == [sorted(names)] * 2
        model.script = in_order(Say("Nothing"))
        await user.run("Again")
    assert model.requests[0].tools == model.requests[-1].tools
