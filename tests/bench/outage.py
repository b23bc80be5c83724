"""Queues runs while their provider is down, brings it back, and counts what it was sent.

It fails unless every run succeeds. The alert is due after a minute, or a quarter of a short outage.
"""

import asyncio
import json
import sys
import time
from collections import Counter
from contextlib import AsyncExitStack
from datetime import datetime
from itertools import pairwise

from aiohttp import web
from yarl import URL

from tests.bench.stage import each_of, is_accepted, load, options_of, report, staged
from tests.support.provider import Fail, Say, ScriptedProvider
from tests.support.tools import ToolServer
from tests.support.user import ok
from tests.support.waiting import until

_HOOK = {"type": "webhook", "path": "night", "auth": "none", "next": "step"}
_STEPS = {
    "model": {
        "step": {"type": "agent", "uses": {"model": "llm"}},
        "llm": {"type": "chat_model", "connection": "vendor", "model": "small-1"},
    },
    "http": {"step": {"type": "http", "connection": "vendor", "url": "/{input.order}"}},
}
_LONGEST_RECOVERY_SECONDS = 900


class Vendor:
    """A model provider or an HTTP API that is down until `back` is set."""

    def __init__(self, options):
        self.back = asyncio.Event()
        self.refused_at, self.answered_at = [], []
        self.limited = 0
        self._options = options
        self._full_at = 0

    def server(self, port=0):
        if self._options.call == "model":
            return ScriptedProvider(self._script, record=False, port=port)
        return ToolServer(self._answer, record=False, port=port)

    async def _status(self):
        if self.back.is_set():
            if self._is_over_its_limit():
                self.limited += 1
                return 429
            self.answered_at.append(time.monotonic())
            return 200
        self.refused_at.append(time.monotonic())
        if self._options.outage != "hang":
            return int(self._options.outage)
        await self.back.wait()
        return 504

    def _is_over_its_limit(self):
        """It has a bucket of one second's requests."""
        now, rate = time.monotonic(), self._options.limit
        if not rate:
            return False
        if (full_at := max(self._full_at, now) + 1 / rate) <= now + 1:
            self._full_at = full_at
        return full_at > now + 1

    async def _script(self, _):
        return Say("Done.") if (status := await self._status()) == 200 else Fail(status)

    async def _answer(self, _):
        return web.json_response({}, status=await self._status())


async def watch(stage, down_for):
    """Make a rule with the usual conditions. Give the list that its alerts are added to."""
    alerts = []
    stage.shop.answer = lambda received: alerts.append(json.loads(received.body)["type"])
    conditions = {"connection": {"down_for": down_for}, "failure_rate": {}, "backlog": {}}
    rule = {"notify": [{"connection": "shop"}], **conditions}
    ok(await stage.user.api.put("/alerts/ops", json=rule))
    return alerts


async def all_runs(user, **filters):
    found, cursor = [], {}
    while True:
        page = ok(await user.api.get("/runs", params={"limit": 500, **filters, **cursor}))
        found += page["items"]
        if not page["next"]:
            return found
        cursor = {"cursor": page["next"]}


async def is_drained(user):
    await asyncio.sleep(0.5)
    for status in ("queued", "running", "waiting", "running"):
        if await user.runs(workflow="night", status=status, limit=1):
            return False
    return True


async def calls_of(user, runs):
    """Read from the runs' logs when each call began, and whether it was held back."""

    async def calls(run):
        return (await user.steps(run["id"]))["step"]["calls"]

    found = [call for made in await each_of(runs, calls, 8) for call in made]
    return [("held back" in (call["error"] or {}).get("message", ""), call) for call in found]


def split_burst(times):
    """Count the requests before the first quiet half second, and those after it."""
    quiet = (n + 1 for n, (one, other) in enumerate(pairwise(sorted(times))) if other - one > 0.5)
    burst = next(quiet, len(times))
    return burst, len(times) - burst


async def benchmark(options):
    vendor = Vendor(options)
    async with staged(options) as stage, AsyncExitStack() as serving:
        user, server = stage.user, await serving.enter_async_context(vendor.server())
        if options.call == "model":
            await user.connect_model(server, options.wire, "vendor")
        else:
            await user.connect("vendor", "http", base_url=server.url)
        if options.outage == "refused":
            await serving.aclose()
        alerts = await watch(stage, min(60, options.seconds / 4))
        await user.publish({"hook": _HOOK, **_STEPS[options.call]}, "night")

        began = time.monotonic()
        await load(stage.hook("night"), options.runs, 64, is_accepted)
        await asyncio.sleep(began + options.seconds - time.monotonic())
        shown = ok(await user.api.get("/connections/vendor")).get("outage")
        held = await all_runs(user, workflow="night", status="waiting")
        calls = await calls_of(user, held)
        if options.outage == "refused":  # A closed port counts nothing.
            sent = (call["started_at"] for is_held, call in calls if not is_held)
            vendor.refused_at = [datetime.fromisoformat(each).timestamp() for each in sent]
            await serving.enter_async_context(vendor.server(URL(server.url).port))
        vendor.back.set()
        back_at = time.monotonic()

        await until(lambda: is_drained(user), _LONGEST_RECOVERY_SECONDS)
        statuses = Counter(run["status"] for run in await all_runs(user, workflow="night"))
    assert statuses == {"succeeded": options.runs}, statuses
    seconds, first = back_at - began, vendor.answered_at[0]
    burst, probes = split_burst(vendor.refused_at)
    print(f"Before it came back, the connection showed: {shown}", file=sys.stderr)
    figures = {
        "runs that failed": statuses["failed"],
        "alerts": alerts.count("alert.opened"),
        "runs begun and held": len(held),
        "calls held back": sum(is_held for is_held, _ in calls),
        "requests in the first burst": burst,
        "requests after it": probes,
        "requests a minute, after it": 60 * probes / seconds,
        "requests a minute, in all": 60 * (burst + probes) / seconds,
        "seconds to the first answer": first - back_at,
        "requests in the next 2 s": sum(each < first + 2 for each in vendor.answered_at),
        "seconds to the last answer": vendor.answered_at[-1] - back_at,
        "answers a second": options.runs / (vendor.answered_at[-1] - first),
        "429s after its return": vendor.limited,
    }
    return {options.outage: figures}


if __name__ == "__main__":
    parser = options_of(__doc__)
    parser.add_argument("--runs", type=int, default=5000)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--outage", choices=("refused", "503", "429", "hang"), default="503")
    parser.add_argument("--call", choices=list(_STEPS), default="model")
    parser.add_argument("--limit", type=int, help="requests a second that it takes once back")
    report(benchmark, parser.parse_args())
