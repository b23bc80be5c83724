"""An installation with one of each kind of run, and what must hold once it is restored.

`python -m tests.operations.estate` stores one in formats/, once for each new format.
"""

import asyncio
import json
import tempfile
from pathlib import Path

from sabar.contracts.base import FORMAT
from tests.cli.terminal import Terminal
from tests.support.approvals import awaited, decide, pending, refunds
from tests.support.chats import chat
from tests.support.deployment import Deployment
from tests.support.flows import answer_to, look_up_then_answer, order_help, question
from tests.support.provider import Call, Say, ScriptedProvider
from tests.support.tools import ToolServer, order
from tests.support.user import User, ok
from tests.support.waiting import until

FORMATS = Path(__file__).with_name("formats")
# Past the size at which a value leaves its document for GridFS.
LARGE = "A long letter. " * 20_000
_DECADE = "3650d"
_SHOP_SECRET = "the-shop-s-secret"


def script(seen):
    if seen.user == "Refund me":
        return Say(seen.tool_results[-1]) if seen.tool_results else Call("refund", {"amount": 30})
    return look_up_then_answer(seen) if seen.user.startswith("{") else Say(f"Noted: {seen.user}")


async def furnish(user, model, shop):
    """Gives what the API then says. The running run is left in its tool's call."""
    model.script = script
    shop.answer = lambda got: asyncio.Future() if got.path.endswith("A-2") else order(got)
    await user.connect_model(model)
    await user.connect("shop", "http", base_url=shop.url, secret=_SHOP_SECRET)
    await user.publish(order_help(), "orders")
    await user.publish(refunds(expires=_DECADE), "refunds")
    await user.publish(chat(), "chat")
    await user.run("My name is Awa", "chat", conversation="talk")
    runs = {
        "finished": (await user.run(question("A-1"), "orders"))["id"],
        "running": (await user.start(question("A-2"), "orders"))["id"],
        "waiting": (await user.start("Refund me", "refunds"))["id"],
    }
    await awaited(user, runs["waiting"])
    await until(lambda: len(shop.received) == 2)
    routes = (
        *("/workflows/orders", "/workflows/chat/conversations/talk/turns"),
        *(f"/runs/{runs['finished']}{more}" for more in ("", "/steps")),
    )
    return {
        "key": user.key,
        "model_key": model.key,
        "runs": runs,
        "file": ok(await user.api.post("/files", content=LARGE))["id"],
        "views": {route: ok(await user.api.get(route)) for route in routes},
    }


def holds(now, then):
    """A later release may add fields."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


async def check(user, model, shop, facts):
    """It opens whole, and its runs go on without repeating what they had done."""
    user.api.headers["Authorization"] = f"Bearer {facts['key']}"
    for route, then in facts["views"].items():
        assert holds(ok(await user.api.get(route)), then), route
    assert (await user.api.get(f"/files/{facts['file']}")).text == LARGE
    runs = facts["runs"]
    assert (await user.ended(runs["running"]))["last_output"] == answer_to("A-2")
    ok(await decide(user, await pending(user, runs["waiting"])))
    assert (await user.ended(runs["waiting"]))["status"] == "succeeded"
    assert (shop.paths, len(model.requests)) == (["/orders/A-2", "/refunds/30"], 2)
    assert shop.received[0].headers["authorization"] == f"Bearer {_SHOP_SECRET}"
    model.script = lambda seen: Say(json.dumps(seen.body))
    assert "Awa" in (await user.run("Who am I?", "chat", conversation="talk"))["last_output"]


async def store(deployment, folder):
    (worker := deployment.all_in_one()).start()
    async with (
        ScriptedProvider(script) as model,
        ToolServer() as shop,
        User(worker.url, deployment.admin_key, org="acme") as user,
    ):
        facts = await furnish(user, model, shop)
        worker.kill()
    await Terminal(folder, **deployment.environment)("backup", folder / "backup.zip")
    facts["encryption_key"] = deployment.environment["SABAR_ENCRYPTION_KEYS"]
    (folder / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")


if __name__ == "__main__":
    (home := FORMATS / str(FORMAT)).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch, Deployment(Path(scratch)) as servers:
        asyncio.run(store(servers, home))
