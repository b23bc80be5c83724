"""Measures a long agent run: a 6 kB prompt, 20 tools, 8 kB results and a 500-token answer.

The model calls one tool at a time, and checks that each call brings the prompt, every tool and
every earlier result. CPU is counted as for the small run.
"""

import json
import random
from functools import partial

from aiohttp import web

from tests.bench import n8n
from tests.bench.agent_run import agent_round, rested
from tests.bench.stage import load, medians, options_of, report, staged
from tests.bench.usage import Usage
from tests.support.flows import order_help
from tests.support.provider import Call, Say, ScriptedProvider
from tests.support.tools import ToolServer

_WORDS = (
    "order parcel customer refund invoice delivery warehouse address payment return carrier "
    "tracking the a of and to is was for with before after within days when never always café"
)
_RESULT_BYTES = 8000


def words(count, seed):
    return " ".join(random.Random(seed).choices(_WORDS.split(), k=count))


PROMPT = "\n".join(words(20, line) for line in range(60))[:6000].strip()
TOOLS = {f"lookup_{number}": f"Look up {words(25, number)}." for number in range(20)}
ANSWER = words(499, "answer")
_LINES = [{"sku": f"S-{n}", "quantity": n % 7, "note": words(18, n)} for n in range(60)]
while len(json.dumps(_LINES)) > _RESULT_BYTES:
    _LINES.pop()
_LINES_JSON = json.dumps(_LINES)


def detailed_order(received):
    order = received.request.path.rpartition("/")[2]
    return web.json_response(text=f'{{"id": "{order}", "lines": {_LINES_JSON}}}')


def script(calls, seen):
    order, done = json.loads(seen.user)["order"], len(seen.tool_results)
    assert seen.instructions == PROMPT
    assert set(seen.tools) == set(TOOLS)
    for number, result in enumerate(seen.tool_results):
        assert f'"{order}.{number}"' in result[:50], result[:50]
        assert len(result) > 0.9 * _RESULT_BYTES
    if done < calls:
        return Call(f"lookup_{done % len(TOOLS)}", {"id": f"{order}.{done}"})
    return Say(f"{order} {ANSWER}")


def is_answered(order, _, answer):
    return f"{order} {ANSWER}" in (answer.get("last_output"), answer.get("output"))


def workflow(calls):
    helper = {"instructions": PROMPT, "uses": {"model": "mini", "tools": list(TOOLS)}}
    nodes = order_help(hook={"path": "long"}, helper=helper | {"max_steps": calls + 1})
    lookup = nodes.pop("lookup")
    return nodes | {name: lookup | {"description": about} for name, about in TOOLS.items()}


async def measure(options, model, url, usage, calls, runs):
    model.script, runs = partial(script, calls), max(runs, options.in_flight)
    await load(url, max(runs // 2, options.in_flight), options.in_flight, is_answered)
    await rested(usage)
    one = partial(agent_round, url, usage, runs, options.in_flight, is_answered)
    return medians([await one() for _ in range(options.rounds)])


async def peer(options, calls):
    async with (
        ScriptedProvider(None, record=False) as model,
        ToolServer(detailed_order, record=False) as shop,
    ):
        agent = {"systemMessage": PROMPT, "maxIterations": calls + 2}
        long = n8n.agent_workflow("long", shop.url, TOOLS, **agent)
        async with n8n.running(model, n8n.FASTEST, long) as server:
            url, usage = f"{server.url}/webhook/long", Usage(server.pid)
            return await measure(
                options, model, url, usage, calls, options.tool_calls // calls // 5
            )


async def benchmark(options):
    columns, fewest = {}, min(options.calls)
    async with staged(options) as stage:
        stage.shop.answer = detailed_order
        await stage.user.publish(workflow(max(options.calls)), "long")
        for calls in options.calls:
            where = stage.model, stage.hook("long"), stage.usage
            figures = await measure(options, *where, calls, options.tool_calls // calls)
            columns[f"{calls} calls"] = figures
    if options.peer:
        columns[f"n8n, {fewest} calls"] = await peer(options, fewest)
    least = columns[f"{fewest} calls"]["CPU ms a run"]
    for figures in columns.values():
        figures["CPU, times the first column"] = figures["CPU ms a run"] / least
    return columns


if __name__ == "__main__":
    parser = options_of(__doc__)
    parser.add_argument("--calls", type=int, nargs="+", default=[8, 80], help="in a run")
    parser.add_argument("--tool-calls", type=int, default=1920, help="in a round; n8n gets a fifth")
    parser.add_argument("--rounds", type=int, default=3, help="figures are their medians")
    parser.add_argument("--in-flight", type=int, default=8)
    parser.add_argument("--peer", action="store_true", help=f"also measure n8n {n8n.VERSION}")
    report(benchmark, parser.parse_args())
