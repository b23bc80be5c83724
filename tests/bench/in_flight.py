"""Measures the memory of the whole stack while many callers wait on a model that takes 5 s."""

import asyncio
import time

from tests.bench.stage import load, options_of, report, staged
from tests.support.flows import look_up_then_answer

_MODEL_SECONDS = 5


async def benchmark(options):
    room = {
        "SABAR_WORKFLOW_CONCURRENCY": str(options.runs),
        "SABAR_SLOTS": str(2 * options.runs),
    }
    calls = most = 0
    everyone = asyncio.Event()

    async def slowly(seen):
        nonlocal calls, most
        calls += 1
        most = max(most, calls)
        # Each first call also waits for the last, or a slow machine never has them all at once.
        if most == options.runs:
            everyone.set()
        await asyncio.gather(asyncio.sleep(_MODEL_SECONDS), everyone.wait())
        calls -= 1
        return look_up_then_answer(seen)

    async with staged(options, **room) as stage:
        await load(stage.hook("orders"), 50, 4)
        idle = peak = stage.usage.megabytes()
        stage.model.script, began = slowly, time.perf_counter()
        callers = asyncio.create_task(load(stage.hook("orders"), options.runs, options.runs))
        while not (await asyncio.wait([callers], timeout=0.25))[0]:
            peak = max(peak, stage.usage.megabytes(), key=lambda sizes: sizes.total())
        await callers
        took = {"model calls at once": most, "seconds": time.perf_counter() - began}
    return {"idle": _figures(idle), "peak": _figures(peak) | took}


def _figures(sizes):
    return {"MB": sizes.total(), **{f"MB, {part}": size for part, size in sorted(sizes.items())}}


if __name__ == "__main__":
    parser = options_of(__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    report(benchmark, parser.parse_args())
