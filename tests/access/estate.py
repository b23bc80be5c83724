"""An organisation that owns one of everything."""

import bson
from pymongo import MongoClient

from tests.bulk.orders import bulk, settled
from tests.support.browser import Browser
from tests.support.chats import chat
from tests.support.documents import upload
from tests.support.evaluations import evaluated
from tests.support.flows import one_step
from tests.support.provider import Call, Say
from tests.support.user import ok
from tests.support.waiting import until

MARK = "quokka"
"""In the content of each of its things, and in none of their ids."""


async def furnish(user, model):
    """Gives the ids, by the place that they take in a route's path."""
    api = user.api
    incident = await _past_incident(user)
    model.script = lambda seen: Say(MARK) if seen.user == MARK else Call("ask", {})
    model.models = {MARK: {}}
    await user.connect_model(model)
    ok(await api.put("/connections/openai/prices/priced", json={"input": 1, "output": 2}))
    nodes = chat(instructions=MARK, uses={"model": "mini", "memory": "notes", "tools": ["ask"]})
    ask = {"type": "function_tool", "description": MARK, "effect": "read"}
    hook = {"type": "webhook", "path": "in", "auth": "api_key", "next": "helper"}
    nodes |= {"notes": {"type": "memory", "key": "everyone"}, "ask": ask, "hook": hook}
    nodes["served"] = {"type": "mcp_server", "path": "in", "uses": {"tools": ["fetch"]}}
    block = {"type": "http", "url": "https://shop.test"}
    nodes["fetch"] = {"type": "tool", "description": MARK, "effect": "read", "block": block}
    await user.publish(nodes)
    assert (await user.run(MARK, conversation="talk"))["last_output"] == MARK
    run = (await user.start(f"Ask {MARK}", conversation="talk"))["id"]

    async def awaited():
        return (await user.get(run))["awaiting"]

    [call] = await until(awaited)
    await user.publish(one_step(type="approval", message=MARK), "asking")
    await user.start(MARK, "asking")

    async def requests():
        return ok(await api.get("/approvals"))["items"]

    [approval] = await until(requests)
    ok(await api.put("/tables/scored", json={"rows": [{"text": MARK}]}))
    await user.publish({"rows": {"type": "evaluation_trigger", "table": "scored"}}, "scored")
    evaluation = (await evaluated(user, "scored", label=MARK))["id"]
    async with Browser(user.url) as browser:
        member = (await browser.join(user, "viewer", f"{MARK}@{user.org}.example"))["user"]
    ok(await api.put("/tables/cases", json={"rows": [{MARK: MARK}]}))
    nothing = {"workflow": "flow", "q": MARK}
    job = await settled(user, ok(await bulk(user, filter=nothing)))
    invited = {"email": f"{MARK}-2@example.com", "role": "viewer"}
    return {
        "workflows/{name}": "flow",
        "models/{model}": "flow",
        "versions/{version}": 1,
        "conversations/{conversation}": "talk",
        "memories/{node}": "notes",
        "runs/{run_id}": run,
        "compare/{other_id}": run,
        "calls/{call}": call["call"],
        "approvals/{approval}": approval["id"],
        "evaluations/{evaluation}": evaluation,
        "comparisons/{baseline}": evaluation,
        "alerts/{name}": "failing",
        "incidents/{incident_id}": incident,
        "bulk-jobs/{job_id}": job["id"],
        "blocks/{type}": "agent",
        "connections/{name}": "openai",
        "grants/{holder}": "nobody",
        "grants/{connection}": "openai",
        "prices/{model}": "priced",
        "files/{file_id}": ok(await api.post("/files", content=MARK))["id"],
        "documents/{document_id}": (await upload(user, f"{MARK}.txt", MARK))["id"],
        "tables/{name}": "cases",
        "rows/{row_id}": ok(await api.get("/tables/cases/rows"))["items"][0]["id"],
        "keys/{key_id}": ok(await api.post("/keys", json={"name": MARK}))["id"],
        "members/{user}": member["id"],
        # Only a channel makes one. tests/approval/test_channel_accounts.py tries a real one.
        "channel-accounts/{account}": "cha_0",
        "users/{user}": member["id"],
        "invitations/{invitation}": ok(await api.post("/invitations", json=invited))["id"],
        "chat/{org}": user.org,
        "{org}/{name}": "flow",
        "hooks/{org}": user.org,
        "mcp/{org}": user.org,
        "{org}/{path}": "in",
    }


async def _past_incident(user):
    """Its rule is then turned off, so that no later check changes what is stored."""
    await user.publish(one_step(type="fail", code=MARK), "broken")
    await user.run(name="broken")

    async def latest(status):
        return ok(await user.api.get("/incidents", params={"status": status}))["items"]

    rule = {"failure_rate": {"least_runs": 1}}
    ok(await user.api.put("/alerts/failing", json=rule))
    await until(lambda: latest("open"))
    ok(await user.api.put("/alerts/failing", json=rule | {"enabled": False}))
    return (await until(lambda: latest("over")))[0]["id"]


def stored(deployment, query=None):
    """The documents of every collection, as BSON."""
    with MongoClient(deployment.mongo.url) as client:
        return {
            name: [bson.encode(each) for each in client.sabar[name].find(query).sort("_id")]
            for name in client.sabar.list_collection_names()
        }
