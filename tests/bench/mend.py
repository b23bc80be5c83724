"""Mends runs that failed after their first write, with one bulk job, through a SIGKILL.

In `steps`, a write step succeeds and the next one fails. In `agent`, a tool writes and the next
model call of the same step fails. Once a third of the runs are replaced, the only process of Sabar
is killed and started again. The benchmark fails if a write is repeated or a run is left unfinished.
"""

import asyncio
import tempfile
import time
from collections import Counter

from aiohttp import web

from tests.bench.stage import each_of, options_of, report
from tests.bulk.orders import bulk, orders, post
from tests.support.deployment import Deployment
from tests.support.flows import agent_with
from tests.support.provider import Call, Fail, Say, ScriptedProvider
from tests.support.tools import ToolServer
from tests.support.user import User, ok

_LONGEST_WAIT_SECONDS = 900
_CHARGE = {
    "type": "tool",
    "description": "Charge an order.",
    "effect": "write",
    "approval": "never",
    "parameters": {"type": "object", "properties": {"id": {"type": "string"}}},
    "block": post("/charge", body="{args.id}"),
}


def steps(*, mended):
    # A write that the kill interrupts would otherwise wait for a person.
    return orders("/ship" if mended else "/broken", idempotent=True)


def agent(*, mended):
    nodes = agent_with(charge=_CHARGE)
    nodes["helper"]["instructions"] = "Mended" if mended else "Broken"
    return nodes


def script(seen):
    if not seen.tool_results:
        return Call("charge", {"id": seen.user})
    return Fail(400) if seen.instructions == "Broken" else Say("Done")


class Shop:
    """Counts every charge. It knows a shipment's repeat by its idempotency key, and no other."""

    def __init__(self):
        self.charges, self.shipments = Counter(), {}

    def __call__(self, received):
        if received.path == "/broken":
            return web.Response(status=404)
        if received.path == "/charge":
            self.charges[received.body] += 1
        else:
            self.shipments[received.headers["idempotency-key"]] = received.body
        return {}


async def polled(read, holds):
    async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
        while not holds(found := await read()):  # noqa: ASYNC110
            await asyncio.sleep(0.2)
    return found


async def mend(user, process, shop, flow, runs):
    name, seen = flow.__name__, Shop()
    shop.answer, wanted = seen, {"latest": True, "filter": {"workflow": name}}
    await user.publish(flow(mended=False), name)
    await each_of(range(runs), lambda number: user.start(f"order-{number}", name), 16)
    for status in ("queued", "running"):
        await polled(
            lambda s=status: user.runs(workflow=name, status=s, limit=1), lambda left: not left
        )
    await user.publish(flow(mended=True), name)

    began = time.perf_counter()
    preview = ok(await bulk(user, dry_run=True, **wanted))
    figures = {"preview s": time.perf_counter() - began}
    began, job = time.perf_counter(), ok(await bulk(user, **wanted))

    async def progress():
        return ok(await user.api.get(f"/bulk-jobs/{job['id']}"))

    figures["done at the kill"] = (await polled(progress, lambda job: job["done"] >= runs / 3))[
        "done"
    ]
    killed = time.perf_counter()
    await asyncio.to_thread(process.kill)
    await asyncio.to_thread(process.start)
    figures["restart s"] = time.perf_counter() - killed
    job = await polled(
        progress, lambda job: job["ended_at"] and not {"queued", "running"} & set(job["outcomes"])
    )
    figures["all finished in s"] = time.perf_counter() - began

    shipped = Counter(seen.shipments.values())
    figures |= {
        "matched": preview["matched"],
        "succeeded": job["outcomes"].get("succeeded", 0),
        "writes repeated": sum(count - 1 for count in (*seen.charges.values(), *shipped.values())),
    }
    is_whole = len(seen.charges) == runs and len(shipped) == (runs if flow is steps else 0)
    if figures["writes repeated"] or not is_whole or job["outcomes"] != {"succeeded": runs}:
        raise SystemExit(f"Not every run was finished once: {figures} {job}")
    return figures


async def benchmark(options):
    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(folder, SABAR_LEASE_SECONDS="5") as sabar,
    ):
        process = sabar.all_in_one()
        await asyncio.to_thread(process.start)
        async with (
            ScriptedProvider(script, record=False) as model,
            ToolServer(record=False) as shop,
            User(process.url, sabar.admin_key) as user,
        ):
            await user.connect_model(model, options.wire)
            await user.connect("shop", "http", base_url=shop.url)
            return {
                flow.__name__: await mend(user, process, shop, flow, options.runs)
                for flow in (steps, agent)
            }


if __name__ == "__main__":
    parser = options_of(__doc__)
    parser.add_argument("--runs", type=int, default=5000, help="of each workflow")
    report(benchmark, parser.parse_args())
