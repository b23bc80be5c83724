"""Measures the agent run (webhook, model, HTTP tool, model, reply) and the intake of webhooks.

The model is scripted and instant, and every answer is checked. CPU and memory are those of all
the platform's processes, NATS and MongoDB included; the model, the tool, the trace collector and
the load live in this process and are left out.
"""

import asyncio
import statistics
import time

from tests.bench import n8n
from tests.bench.stage import (
    is_accepted,
    is_answered,
    load,
    medians,
    options_of,
    percentile,
    report,
    staged,
)
from tests.bench.usage import Usage
from tests.support.chats import chat
from tests.support.provider import Say, ScriptedProvider, Wait
from tests.support.tools import ToolServer

_LONE_RUNS = 100
_AT_REST = 0.15
"""Of a core."""


async def rested(usage):
    """Once what was accepted has been done."""
    while True:
        before = usage.cpu_seconds().total()
        await asyncio.sleep(2)
        if usage.cpu_seconds().total() - before < 2 * _AT_REST:
            return


async def agent_round(url, usage, runs, in_flight, expected=is_answered):
    cpu, began = usage.cpu_seconds(), time.perf_counter()
    latencies = await load(url, runs, in_flight, expected)
    seconds, cpu = time.perf_counter() - began, usage.cpu_seconds() - cpu
    return {
        "runs/s": runs / seconds,
        "p50 ms": statistics.median(latencies),
        "p99 ms": percentile(latencies, 99),
        "CPU ms a run": cpu.total() * 1000 / runs,
        **{f"CPU ms a run, {part}": spent * 1000 / runs for part, spent in sorted(cpu.items())},
    }


async def intake_round(url, usage, hooks, in_flight):
    began = time.perf_counter()
    await load(url, hooks, in_flight, is_accepted)
    seconds = time.perf_counter() - began
    await rested(usage)
    return {"webhooks accepted/s": hooks / seconds}


async def measure(options, orders, intake, usage, runs, hooks):
    await load(orders, 1, 1)
    await rested(usage)
    idle = usage.megabytes().total()
    await load(orders, runs // 4, options.in_flight)
    rounds = range(options.rounds)
    return {
        **medians([await agent_round(orders, usage, runs, options.in_flight) for _ in rounds]),
        "lone run ms": statistics.median(await load(orders, _LONE_RUNS, 1)),
        "MB idle": idle,
        "MB after the agent runs": usage.megabytes().total(),
        **medians([await intake_round(intake, usage, hooks, options.in_flight) for _ in rounds]),
    }


async def first_text(stage, url, key):
    """From a chat request to its first streamed text, while the model withholds the rest."""
    body = {"model": "chat", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
    latencies, headers = [], {"Authorization": f"Bearer {key}"}
    for _ in range(_LONE_RUNS):
        rest = asyncio.Event()
        stage.model.script = lambda _, rest=rest: [Say("Hello"), Wait(rest), Say(" there")]
        began = time.perf_counter()
        async with stage.user.anonymous.stream("POST", url, json=body, headers=headers) as response:
            async for line in response.aiter_lines():
                if "Hello" in line:
                    latencies.append((time.perf_counter() - began) * 1000)
                    rest.set()
    return statistics.median(latencies)


async def first_token(stage):
    await stage.user.publish(chat(), "chat")
    model, route = stage.model, "/chat/completions"
    direct = await first_text(stage, model.base_url("chat_completions") + route, model.key)
    through = await first_text(stage, f"{stage.up.url}/v1{route}", stage.user.key)
    return {"first token ms": through, "first token ms, added": through - direct}


async def peer(options, settings):
    async with (
        ScriptedProvider(n8n.script, record=False) as model,
        ToolServer(record=False) as shop,
    ):
        orders = n8n.agent_workflow("orders", shop.url, {"lookup": "Look up an order by its id."})
        async with n8n.running(model, settings, orders) as server:
            urls = f"{server.url}/webhook/orders", f"{server.url}/webhook/intake"
            sizes = options.runs // 8, options.hooks // 20
            return await measure(options, *urls, Usage(server.pid), *sizes)


async def benchmark(options):
    async with staged(options) as stage:
        urls = stage.hook("orders"), stage.hook("intake")
        own = await measure(options, *urls, stage.usage, options.runs, options.hooks)
        columns = {"Sabar": own | await first_token(stage)}
    if options.peer:
        columns |= {name: await peer(options, each) for name, each in n8n.SETTINGS.items()}
        columns["Sabar / best"] = {
            name: own[name] / max(columns[each][name] for each in n8n.SETTINGS)
            for name in ("runs/s", "webhooks accepted/s")
        }
    return columns


if __name__ == "__main__":
    parser = options_of(__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="in a round; n8n gets an eighth")
    parser.add_argument("--hooks", type=int, default=10_000, help="n8n gets a twentieth")
    parser.add_argument("--rounds", type=int, default=3, help="figures are their medians")
    parser.add_argument("--in-flight", type=int, default=64)
    parser.add_argument("--peer", action="store_true", help=f"also measure n8n {n8n.VERSION}")
    report(benchmark, parser.parse_args())
