"""An installation with a run in each kind of wait, and with each kind of stored thing.

`python -m tests.upgrades.waiting_runs PATH/TO/sabar NAME` has another release's program write
one, and stores its backup in releases/NAME. Never regenerate such a folder.
"""

import asyncio
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from aiohttp import web

from tests.operations.estate import holds
from tests.support.approvals import awaited, decide, pending, refunds
from tests.support.chats import MODEL, agent
from tests.support.deployment import SERVICES, Deployment, start
from tests.support.flows import agent_with, one_step
from tests.support.provider import Call, Say, ScriptedProvider
from tests.support.tools import ToolServer
from tests.support.user import User, ok
from tests.support.waiting import until

RELEASES = Path(__file__).with_name("releases")
_DECADE = "3650d"
_EMAIL = "awa@example.com"
_POST = {"type": "http", "connection": "shop", "method": "POST", "url": "/items/{input}"}
_TOOL = {"description": "Ask.", "effect": "read"}
_AMOUNT = {"type": "object", "properties": {"amount": {"type": "number"}}}
_GATE = {"type": "approval", "expires": _DECADE}

WORKFLOWS = {
    "refunds": refunds(expires=_DECADE),
    "parent": agent_with(refund=_TOOL | {"type": "workflow_tool", "workflow": "gate"}),
    "gate": one_step(**_GATE, approvers={"role": "editor"})
    | {"start": {"type": "manual", "input_schema": _AMOUNT, "next": "step"}},
    "function": agent_with(
        refund=_TOOL | {"type": "function_tool", "timeout": _DECADE, "parameters": _AMOUNT}
    ),
    "items": one_step(type="split", items="{input}", next="gate")
    | {"gate": _GATE | {"next": {"approved": "post"}}, "post": _POST},
    "timer": one_step(type="wait", duration=_DECADE),
    "failed": one_step(**_POST),
    "question": {
        "chat": {"type": "chat_trigger", "next": "ask"},
        "ask": {"type": "chat_respond", "mode": "question", "message": "Size?", "expires": _DECADE},
    },
    "masked": {
        "start": {"type": "manual", "next": "hide"},
        "hide": {"type": "guardrails", "mode": "mask", "checks": {"pii": True}, "next": "helper"},
        "helper": agent(uses={"model": "mini", "memory": "notes"}),
        "notes": {"type": "memory", "key": "everyone"},
        "mini": MODEL,
    },
    "search": agent_with(search={"type": "file_search"}),
    "scored": {
        "rows": {"type": "evaluation_trigger", "table": "cases", "next": "score"},
        "score": {"type": "evaluation", "metrics": [{"type": "expression", "expression": "true"}]},
    },
    "yearly": one_step(type="wait", duration=0)
    | {"start": {"type": "schedule", "cron": "@yearly", "next": "step"}},
}


def script(seen):
    if seen.user == "stick":
        found = seen.tool_results
        return Say(found[-1]) if found else Call("search", {"query": "stick"})
    if seen.user != "Refund me":
        return Say("Noted")
    return Say("Done") if seen.tool_results else Call("refund", {"amount": 30})


async def furnish(user, model, shop):
    """Gives the ids of the runs, and what the API then says."""
    await user.connect_model(model)
    await user.connect("shop", "http", base_url=shop.url, secret="the-shop-s-secret")
    api = user.api
    ok(await api.put("/connections/openai/prices/small-1", json={"input": 1, "output": 2}))
    ok(await api.put("/budgets", json={"period": "month", "tokens": 10**9}))
    ok(await api.put("/tables/cases", json={"rows": [{"text": "one"}, {"text": "two"}]}))
    for name, nodes in WORKFLOWS.items():
        await user.publish(nodes, name)
    document = {
        "params": {"file_name": "drums.txt", "wait": True},
        "content": "It takes one stick.",
    }
    ok(await api.post("/workflows/search/documents", **document))
    evaluation = ok(await api.post("/workflows/scored/evaluations", json={}))["id"]
    inputs = dict.fromkeys(("refunds", "parent", "function", "question", "timer"), "Refund me")
    runs = {name: (await user.start(value, name))["id"] for name, value in inputs.items()}
    runs["items"] = (await user.start(["a", "b"], "items"))["id"]
    for name in runs.keys() - {"timer"}:
        assert (await user.at_rest(runs[name]))["awaiting"], await user.steps(runs[name])
    answer, shop.answer = shop.answer, lambda _: web.Response(status=409)
    runs["failed"] = (await user.run("c", "failed"))["id"]
    shop.answer = answer
    runs["masked"] = (await user.run(f"I am {_EMAIL}", "masked"))["id"]
    await user.run("stick", "search")

    async def is_scored():
        return ok(await api.get(f"/evaluations/{evaluation}"))["ended_at"]

    await until(is_scored)
    routes = [
        *(f"/runs/{run}{more}" for run in runs.values() for more in ("", "/steps")),
        *(f"/evaluations/{evaluation}{more}" for more in ("", "/rows")),
        *("/approvals", "/connections/openai/prices", "/tables/cases/rows"),
        *("/workflows/search/documents", "/workflows/yearly/versions"),
    ]
    views = {route: ok(await api.get(route)) for route in routes}
    return {"key": user.key, "model_key": model.key, "runs": runs, "views": views}


async def check(user, model, shop, facts):
    """It shows what it showed, and each run goes on from where it waited."""
    api, runs = user.api, facts["runs"]
    api.headers["Authorization"] = f"Bearer {facts['key']}"
    for route, then in facts["views"].items():
        assert holds(ok(await api.get(route)), then), route
    assert [each["tokens"] for each in ok(await api.get("/budgets"))["items"]] == [10**9]
    for request in ok(await api.get("/approvals", params={"status": "pending"}))["items"]:
        ok(await decide(user, request))
    ok(await decide(user, await pending(user, runs["question"]), "answer", result="Large"))
    call = (await awaited(user, runs["function"]))["call"]
    ok(await api.post(f"/runs/{runs['function']}/calls/{call}", json={"result": "sent"}))
    ok(await api.post(f"/runs/{runs['failed']}/retry"))
    ok(await api.post(f"/runs/{runs['timer']}/cancel"))
    for name, run in runs.items():
        ending = "cancelled" if name == "timer" else "succeeded"
        assert (await user.ended(run))["status"] == ending, name
    assert sorted(shop.paths) == ["/items/a", "/items/b", "/items/c", "/refunds/30"]
    assert "one stick" in (await user.run("stick", "search"))["last_output"]
    await user.run("Who am I?", "masked")
    remembered = json.dumps(model.requests[-1].body)
    assert ("I am <EMAIL_1>" in remembered, _EMAIL in remembered) == (True, False)


async def store(deployment, sabar, folder):
    start(*(deployment.service(name, sabar) for name in SERVICES))
    async with (
        ScriptedProvider(script) as model,
        ToolServer() as shop,
        User(deployment.services[0].url, deployment.admin_key, org="acme") as user,
    ):
        facts = await furnish(user, model, shop)
    folder.mkdir(parents=True)
    backup = [sabar, "backup", folder / "backup.zip"]
    await asyncio.to_thread(subprocess.run, backup, env=deployment.environment, check=True)
    facts["encryption_key"] = deployment.environment["SABAR_ENCRYPTION_KEYS"]
    (folder / "facts.json").write_text(json.dumps(facts) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Deployment(Path(scratch)) as servers:
        asyncio.run(store(servers, Path(sys.argv[1]), RELEASES / sys.argv[2]))
