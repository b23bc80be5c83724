"""The callers, model, shop and approver of a chaos run, each with its own log."""

import asyncio
import json
import time
from collections import Counter
from contextlib import asynccontextmanager
from itertools import count, cycle

import aiohttp
from aiohttp import web

from tests.chaos.checker import ASKED, EDITED, TOOLS
from tests.support.provider import Call, Drop, Fail, Say
from tests.support.waiting import until

_MOST_CALLERS = 100
_MOST_AHEAD = 100
"""Orders that no model has seen yet. A small machine must still get through them all."""
_PATIENCE = aiohttp.ClientTimeout(total=15)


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


def workflow(respond):
    retry = {"times": 100, "delay": 0.5, "max_delay": 2}
    hook = {"path": respond, "auth": "none", "respond": respond, "timeout": 10}
    return {
        "hook": {"type": "webhook", **hook, "next": "check"},
        "check": {
            "type": "guardrails",
            "checks": {"secrets": True},
            "next": {"pass": "clerk"},
        },
        "clerk": {"type": "agent", "uses": {"model": "mini", "tools": list(TOOLS)}},
        "mini": {"type": "chat_model", "connection": "openai", "model": "small-1"}
        | {"timeout": 10, "retry": retry},
        "lookup": _tool("lookup", effect="read"),
        "charge": _tool("charge", effect="write", approval="never"),
        "reserve": _tool("reserve", effect="write", approval="never", idempotent=True),
        "refund": _tool("refund", effect="write", approval="always"),
    }


class Traffic:
    def __init__(self, cluster, org, key, folder, random):
        self.provider_fault = None
        self.accepted = 0
        self.model_calls = Counter()
        self.failed_requests = []
        self.out_of_rotation = set()
        """Processes that a load balancer would not send to."""
        self._org, self._key, self._folder, self._random = org, key, folder, random
        self._turns = {name: cycle(cluster.replicas(name)) for name in ("api", "trigger")}
        self._numbers = count()
        self._ahead = 0
        connector = aiohttp.TCPConnector(limit=0)
        self.http = aiohttp.ClientSession(connector=connector, timeout=_PATIENCE)

    def _note(self, log, **fields):
        with (self._folder / f"{log}.jsonl").open("a") as file:
            print(json.dumps({"at": time.time(), **fields}), file=file)

    async def model(self, seen):
        asked = json.loads(seen.user)
        self.model_calls[asked["order"], len(seen.tool_results)] += 1
        if not seen.tool_results and self.model_calls[asked["order"], 0] == 1:
            self._ahead -= 1
        match self.provider_fault:
            case "hangs":
                await asyncio.sleep(3600)
            case "resets":
                return Drop("Let me")
            case "429":
                return Fail(429, retry_after=1)
        await asyncio.sleep(0.1)  # So that every fault finds calls in flight.
        if seen.tool_results:
            return Say(seen.tool_results[-1])
        return Call(asked["tool"], {"order": asked["order"], "amount": ASKED})

    async def shop(self, received):
        _, tool, order, amount = received.path.split("/")
        key = received.headers.get("idempotency-key")
        self._note("shop", tool=tool, order=order, amount=int(amount), key=key)
        await asyncio.sleep(0.1)
        return web.Response(text=f"{tool} of {amount} for {order}")

    async def request(self, service, method, path, **options):
        """As a client behind a load balancer: repeated on the other replica until it is taken."""
        headers = options.pop("headers", {"Authorization": f"Bearer {self._key}"})
        for process in self._turns[service]:
            if process in self.out_of_rotation:
                continue
            try:
                url = process.url + path
                async with self.http.request(method, url, headers=headers, **options) as response:
                    body = await response.json()
            except (aiohttp.ClientError, TimeoutError) as error:
                self.failed_requests.append(f"{method} {path}: {error!r}")
            else:
                if response.status != 503:
                    return response.status, body
                self.failed_requests.append(f"{method} {path}: 503")
            await asyncio.sleep(0.3)
        raise AssertionError

    async def api(self, path, **params):
        status, body = await self.request("api", "GET", f"/api/v1{path}", params=params)
        assert status == 200, body
        return body

    async def _order(self, order, tool, respond):
        status, body = await self.request(
            "trigger",
            "POST",
            f"/hooks/{self._org}/{respond}",
            json={"order": order, "tool": tool},
            headers={"Idempotency-Key": order},
        )
        assert status in (200, 202), body
        self.accepted += 1
        if respond == "result" and tool != "refund" and status != 200:
            self.failed_requests.append(f"{order} got no result")
        self._note("accepted", order=order, tool=tool, run=body["run_id"])

    @asynccontextmanager
    async def flowing(self, rate):
        """Orders keep coming until the block ends, and are then all seen to be accepted."""
        callers, over = asyncio.Semaphore(_MOST_CALLERS), asyncio.Event()

        async def send():
            while not over.is_set():
                await until(lambda: self._ahead < _MOST_AHEAD, 300)
                self._ahead += 1
                await callers.acquire()
                choices = map(self._random.choice, (TOOLS, ("accepted", "result")))
                sending = group.create_task(self._order(f"A-{next(self._numbers)}", *choices))
                sending.add_done_callback(lambda _: callers.release())
                await asyncio.sleep(1 / rate)

        async with asyncio.TaskGroup() as group:
            group.create_task(send())
            yield
            over.set()

    async def approve(self):
        """Until cancelled. It approves, edits and rejects in turn, and settles no unknown write."""
        while True:
            pending = await self.api("/approvals", status="pending", kind="tool")
            await asyncio.gather(*map(self._decide, pending["items"]), asyncio.sleep(0.3))

    async def _decide(self, request):
        order = request["arguments"]["order"]
        amount = (ASKED, EDITED, None)[int(order[2:]) % 3]
        self._note("approver", order=order, amount=amount)
        decision = {"decision": "approve", "arguments": {"order": order, "amount": amount}}
        path = f"/api/v1/approvals/{request['id']}"
        status, body = await self.request(
            "api", "POST", path, json=decision if amount else {"decision": "reject"}
        )
        assert status in (200, 409), body

    async def is_settled(self):
        for status in ("queued", "running"):
            if (await self.api("/runs", status=status, limit=1))["items"]:
                return False
        waiting = await self._all("/runs", status="waiting")
        unknown = await self._all("/approvals", status="pending", kind="outcome")
        return len(waiting) == len(unknown)

    async def note_endings(self):
        listed = await self._all("/runs")
        for first in range(0, len(listed), 32):
            batch = listed[first : first + 32]
            runs = await asyncio.gather(*(self.api(f"/runs/{each['id']}") for each in batch))
            for summary, run in zip(batch, runs, strict=True):
                self._note(
                    "endings",
                    run=run["id"],
                    status=run["status"],
                    listed=summary["status"],
                    output=run["last_output"],
                    awaits=[each["kind"] for each in run["awaiting"]],
                )

    async def _all(self, path, **filters):
        items, cursor = [], ""
        while cursor is not None:
            page = await self.api(path, limit=500, cursor=cursor, **filters)
            items, cursor = items + page["items"], page["next"]
        return items
