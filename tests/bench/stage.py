"""What the benchmarks share: `sabar up` with a scripted model and a shop, load, and a table."""

import argparse
import asyncio
import json
import re
import statistics
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import uvloop
from pymongo import MongoClient
from yarl import URL

from tests.bench.usage import Usage
from tests.support.collector import Collector
from tests.support.flows import answer_to, look_up_then_answer, order_help, question
from tests.support.provider import WIRES, ScriptedProvider
from tests.support.tools import ToolServer
from tests.support.up import SabarUp
from tests.support.user import User

INTAKE = {
    "hook": {"type": "webhook", "path": "intake", "auth": "none", "next": "keep"},
    "keep": {"type": "set_state", "values": {"order": "{event.body.order}"}},
}

_ORDERS = count()
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
_LONGEST_LOAD_SECONDS = 900


@dataclass
class Stage:
    up: SabarUp
    user: User
    model: ScriptedProvider
    shop: ToolServer
    usage: Usage

    def hook(self, path):
        return f"{self.up.url}/hooks/{self.user.org}/{path}"

    def log(self):
        return "".join(file.read_text() for file in self.up.data.parent.glob("**/*.log"))

    async def stored_megabytes(self):
        """All that MongoDB holds, before compression."""
        with MongoClient(self.usage.mongo_url()) as client:
            stats = await asyncio.to_thread(client["sabar"].command, "dbStats")
        return stats["dataSize"] / 1e6


def options_of(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--wire", choices=WIRES, default="chat_completions")
    parser.add_argument("--sampling", type=float, default=0.1, help="share of runs traced")
    parser.add_argument("--json", action="store_true")
    return parser


@asynccontextmanager
async def staged(options, **settings):
    """The example is published at `orders`, and a workflow with one inline step at `intake`."""
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        model = await enter(ScriptedProvider(look_up_then_answer, record=False))
        shop, collector = (
            await enter(ToolServer(record=False)),
            await enter(Collector(record=False)),
        )
        environment = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_TRACES_SAMPLER": "parentbased_traceidratio",
            "OTEL_TRACES_SAMPLER_ARG": str(options.sampling),
            "SABAR_NATS_URL": "",
            "SABAR_MONGO_URL": "",
            **settings,
        }
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        up = SabarUp(folder, "--workers", str(options.workers), env=environment)
        stack.push_async_callback(asyncio.to_thread, up.stop)
        await asyncio.to_thread(up.start)
        user = await enter(User(up.url, up.admin_key))
        await user.connect_model(model, options.wire)
        await user.connect("shop", "http", base_url=shop.url)
        await user.publish(order_help(), "orders")
        await user.publish(INTAKE, "intake")
        yield Stage(up, user, model, shop, Usage(up.pid))


async def outcome_of(user, run):
    """Waits for a run's end, however long, without reading its log meanwhile."""
    while run["id"] not in {each["id"] for each in await user.runs() if each["ended_at"]}:  # noqa: ASYNC110
        await asyncio.sleep(0.5)
    return await user.get(run["id"])


async def each_of(items, work, in_flight):
    left = iter(items)

    async def caller():
        return [await work(item) for item in left]

    batches = await asyncio.gather(*(caller() for _ in range(in_flight)))
    return [result for batch in batches for result in batch]


def is_answered(order, _, answer):
    return answer_to(order) in (answer.get("last_output"), answer.get("output"))


def is_accepted(_, status, answer):
    return status == 202 or answer.get("message") == "Workflow was started"


async def load(url, runs, in_flight, expected=is_answered):
    """Posts a question for each run, and gives the latencies in milliseconds.

    On bare sockets: an HTTP library would take a fifth of the cores that it is measuring.
    """
    target, idle = URL(url), []
    head = f"POST {target.path} HTTP/1.1\r\nHost: {target.authority}\r\n"
    head += "Content-Type: application/json\r\nContent-Length: "

    async def post(_):
        order, began = f"A-{next(_ORDERS)}", time.perf_counter()
        link = idle.pop() if idle else await asyncio.open_connection(target.host, target.port)
        (reader, writer), body = link, json.dumps(question(order))
        writer.write(f"{head}{len(body)}\r\n\r\n{body}".encode())
        headers = await reader.readuntil(b"\r\n\r\n")
        answer = json.loads(await reader.readexactly(int(_LENGTH.search(headers)[1])))
        idle.append(link)
        if not expected(order, int(headers[9:12]), answer):
            raise AssertionError(f"Wrong answer for {order}: {headers[9:12]} {answer}")
        return (time.perf_counter() - began) * 1000

    async with asyncio.timeout(_LONGEST_LOAD_SECONDS):
        latencies = await each_of(range(runs), post, in_flight)
    for _, writer in idle:
        writer.close()
    return latencies


def percentile(values, rank):
    return statistics.quantiles(values, n=100, method="inclusive")[rank - 1]


def medians(rounds):
    return {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}


def report(benchmark, options):
    """Runs a benchmark that gives columns of named figures, and prints them."""
    columns = uvloop.run(benchmark(options))
    if options.json:
        print(json.dumps({"options": vars(options), "figures": columns}, indent=2))
        return
    print(", ".join(f"{name} {value}" for name, value in vars(options).items() if name != "json"))
    print(f"{'':<34}" + "".join(f"{title:>16}" for title in columns))
    for name in dict.fromkeys(name for column in columns.values() for name in column):
        cells = (f"{each[name]:,.1f}" if name in each else "" for each in columns.values())
        print(f"{name:<34}" + "".join(f"{cell:>16}" for cell in cells))
