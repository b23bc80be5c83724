"""Shop orders: a guardrail, an agent and one tool, which may write and may need approval."""

import asyncio
import json
from collections import Counter

from aiohttp import web

from tests.chaos.checker import ASKED, EDITED, TOOLS
from tests.chaos.client import MODEL
from tests.chaos.workloads.base import Workload
from tests.support.provider import Call, Say


def _tool(name, **settings):
    method = "GET" if settings["effect"] == "read" else "POST"
    url = f"/{name}/{{args.order}}/{{args.amount}}"
    return settings | {
        "type": "tool",
        "description": f"The shop's {name}.",
        "parameters": {
            "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}},
            "required": ["order", "amount"],
        },
        "retry": {"times": 20, "delay": 0.5, "max_delay": 2},
        "block": {"type": "http", "connection": "shop", "method": method, "url": url},
    }


def _workflow(respond):
    hook = {"path": respond, "auth": "none", "respond": respond, "timeout": 10}
    return {
        "hook": {"type": "webhook", **hook, "next": "check"},
        "check": {
            "type": "guardrails",
            "checks": {"secrets": True},
            "next": {"pass": "clerk"},
        },
        "clerk": {"type": "agent", "uses": {"model": "mini", "tools": list(TOOLS)}},
        "mini": MODEL,
        "lookup": _tool("lookup", effect="read"),
        "charge": _tool("charge", effect="write", approval="never"),
        "reserve": _tool("reserve", effect="write", approval="never", idempotent=True),
        "refund": _tool("refund", effect="write", approval="always"),
    }


class Orders(Workload):
    name = "orders"
    seconds = 1 / 6
    most_ahead = 100

    def __init__(self, scene, stack, random):
        super().__init__(scene, stack)
        self.accepted = 0
        self.model_calls = Counter()
        self._random = random

    async def prepare(self):
        await self.serve_model(self._model)
        await self.serve_shop(self._shop)
        for respond in ("accepted", "result"):
            await self.user.publish(_workflow(respond), respond)

    async def flow(self, over, pace):
        async with asyncio.TaskGroup() as self._callers:
            await super().flow(over, pace)

    async def send(self, number):
        """An order is unfinished until a model has seen it."""
        self.unfinished.add(order := f"A-{number}")
        choices = map(self._random.choice, (TOOLS, ("accepted", "result")))
        self._callers.create_task(self._order(order, *choices))

    async def _order(self, order, tool, respond):
        placed = {"order": order, "tool": tool}
        status, body = await self.client.hook(respond, placed, {"Idempotency-Key": order})
        self.accepted += 1
        if respond == "result" and tool != "refund" and status != 200:
            self.client.failed_requests.append(f"{order} got no result")
        self.note("accepted", order=order, tool=tool, run=body["run_id"])

    def _model(self, seen):
        asked = json.loads(seen.user)
        self.model_calls[asked["order"], len(seen.tool_results)] += 1
        self.unfinished.discard(asked["order"])
        if seen.tool_results:
            return Say(seen.tool_results[-1])
        return Call(asked["tool"], {"order": asked["order"], "amount": ASKED})

    async def _shop(self, received):
        _, tool, order, amount = received.path.split("/")
        key = received.headers.get("idempotency-key")
        self.note("shop", tool=tool, order=order, amount=int(amount), key=key)
        await asyncio.sleep(0.1)
        return web.Response(text=f"{tool} of {amount} for {order}")

    async def switch(self, action):
        """Pause or resume the workflows."""
        for name in ("accepted", "result"):
            path = f"/api/v1/workflows/{name}/{action}"
            status, body = await self.client.request("api", "POST", path)
            assert status == 200, body

    async def approve(self):
        """Until cancelled. It approves, edits and rejects in turn, and settles no unknown write."""
        while True:
            pending = await self.client.api("/approvals", status="pending", kind="tool")
            await asyncio.gather(*map(self._decide, pending["items"]), asyncio.sleep(0.3))

    async def _decide(self, request):
        order = request["arguments"]["order"]
        amount = (ASKED, EDITED, None)[int(order[2:]) % 3]
        self.note("approver", order=order, amount=amount)
        decision = {"decision": "approve", "arguments": {"order": order, "amount": amount}}
        path = f"/api/v1/approvals/{request['id']}"
        status, body = await self.client.request(
            "api", "POST", path, json=decision if amount else {"decision": "reject"}
        )
        assert status in (200, 409), body
