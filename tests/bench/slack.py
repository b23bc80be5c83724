"""Measures how soon Slack's events are acknowledged under a flood. Slack allows 3 seconds.

Events go out at a fixed rate, whether or not earlier ones were acknowledged, and each is timed from
when it was due. Every message is a mention, so it comes twice. An agent answers each, through the
Slack connection's own pacing, to a stand-in that takes any call. Runs are then counted, to show
that each message gave exactly one. Slack itself sends an app at most 30,000 events an hour.
"""

import asyncio
import statistics
import time
from contextlib import suppress

import aiohttp

from tests.bench.stage import options_of, percentile, report, staged
from tests.channels.slack import BOT, SIGNING_SECRET, TEAM, callback, signed
from tests.support.chats import chat
from tests.support.provider import Say
from tests.support.tools import ToolServer
from tests.support.user import ok

_ALLOWED_MS = 3000
_GIVE_UP_SECONDS = 10
_SOCKETS = 500


class TakesAnything(ToolServer):
    """Answers as Slack would, at almost no cost, and counts the messages posted."""

    def __init__(self):
        super().__init__(self._answer, record=False)
        self.posted = 0

    def _answer(self, received):
        self.posted += received.path.endswith("postMessage")
        user = {"team_id": TEAM, "name": "someone"}
        return {"ok": True, "team_id": TEAM, "user": user, "channel": "C0", "ts": "1.0"}


def mention(number, threads):
    thread = number % threads
    return {
        "user": f"U{number % 100:09}",
        "channel": f"C{thread % 100:09}",
        "ts": f"2.{number:06}",
        "thread_ts": f"1.{thread:06}",
        "text": f"<@{BOT}> Question {number}",
    }


async def acknowledgements(url, messages, threads, rate):
    """Give the milliseconds and the status of each request, two for each message."""
    connector = aiohttp.TCPConnector(limit=_SOCKETS)
    timeout = aiohttp.ClientTimeout(_GIVE_UP_SECONDS)
    async with aiohttp.ClientSession(connector=connector, timeout=timeout) as session:

        async def post(event, due):
            body, status = callback(event), None
            with suppress(TimeoutError):
                async with session.post(url, data=body, headers=signed(body)) as response:
                    status = response.status
            return (time.perf_counter() - due) * 1000, status

        began, posts = time.perf_counter(), []
        for number in range(messages):
            due = began + number / rate
            await asyncio.sleep(max(0, due - time.perf_counter()))
            for kind in ("message", "app_mention"):
                event = mention(number, threads) | {"type": kind}
                posts.append(asyncio.create_task(post(event, due)))
        return await asyncio.gather(*posts)


async def count_runs(user, workflow):
    statuses, query = [], {"workflow": workflow, "limit": 500}
    while True:
        page = ok(await user.api.get("/runs", params=query))
        statuses += [run["status"] for run in page["items"]]
        if not page["next"]:
            return len(statuses), statuses.count("failed")
        query["cursor"] = page["next"]


async def flood(options, threads):
    async with staged(options) as stage, TakesAnything() as slack:
        stage.model.script = lambda _: Say("Hello")
        secrets = {"secret": "xoxb-dummy", "signing_secret": SIGNING_SECRET}
        await stage.user.connect("slack", "slack", base_url=slack.url, **secrets)
        trigger = {"type": "slack_trigger", "connection": "slack", "path": "in", "next": "helper"}
        await stage.user.publish(chat() | {"chat": trigger}, "desk")
        began, cpu_before = time.perf_counter(), sum(stage.usage.cpu_seconds().values())
        results = await acknowledgements(stage.hook("in"), options.messages, threads, options.rate)
        cpu = sum(stage.usage.cpu_seconds().values()) - cpu_before
        times = [took for took, _ in results]
        taken = len({index // 2 for index, (_, status) in enumerate(results) if status == 200})
        await asyncio.sleep(options.watch)
        answered, seconds = slack.posted, time.perf_counter() - began
        runs, failed = await count_runs(stage.user, "desk")
    return {
        "acknowledged, p50 ms": statistics.median(times),
        "acknowledged, p99 ms": percentile(times, 99),
        "acknowledged, slowest ms": max(times),
        "later than 3 s": sum(took > _ALLOWED_MS for took in times),
        "refused or given up": sum(status != 200 for _, status in results),
        "acknowledged, with no run": max(0, taken - runs),
        "runs too many": max(0, runs - options.messages),
        "failed runs": failed,
        "CPU in the flood, ms a message": cpu * 1000 / options.messages,
        "answers a second": answered / seconds,
    }


async def benchmark(options):
    return {
        "many threads": await flood(options, options.messages),
        "one thread": await flood(options, 1),
    }


if __name__ == "__main__":
    parser = options_of(__doc__)
    parser.add_argument("--messages", type=int, default=1000, help="in each flood")
    parser.add_argument("--rate", type=float, default=20, help="messages a second")
    parser.add_argument("--watch", type=float, default=10, help="seconds of answers after a flood")
    report(benchmark, parser.parse_args())
