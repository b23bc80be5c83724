"""Runs heavy workflows on a worker capped at 1 GB, beside a second organisation's chat and writes.

Each case has a Sabar of its own. It fails if a worker dies, if one of the neighbour's chats or
writes fails, or if the chat's p95 reaches half a second.
"""

import asyncio
import json
import re
import sys
import time
from collections import Counter
from pathlib import Path

import psutil
import uvloop

from tests.bench.neighbours.cases import all_cases
from tests.bench.neighbours.neighbour import neighbour
from tests.bench.stage import options_of, staged

_SLOWEST_P95_MS = 500
_LONGEST_CASE_SECONDS = 600
_LOG_CHARS = 6000


def _peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


async def measure(options, case):
    async with staged(options) as stage:
        workers = stage.usage.workers()
        for worker in workers:
            # The soft limit alone: the programs that a worker starts set their own.
            worker.rlimit(psutil.RLIMIT_DATA, (options.megabytes << 20, psutil.RLIM_INFINITY))
        faults, own = [], {}
        async with neighbour(stage.up) as figures:
            began = time.perf_counter()
            try:
                own = await asyncio.wait_for(case(stage), _LONGEST_CASE_SECONDS) or {}
            except Exception as error:
                faults.append(repr(error)[:500])
            figures["seconds"] = time.perf_counter() - began
        if not all(worker.is_running() for worker in workers):
            faults.append("a worker died")
        elif "MemoryError" in stage.log():
            faults.append("a worker ran out of memory")
        else:
            figures["peak MB"] = max(map(_peak_megabytes, workers))
        if figures["chats failed"] or figures["writes failed"]:
            faults.append("the neighbour's work failed")
        if faults:
            print(stage.log()[-_LOG_CHARS:], file=sys.stderr)
        if figures["chat p95 ms"] >= _SLOWEST_P95_MS:
            holders = Counter(re.findall(r'"place": "([^"]+)"', stage.log()))
            faults.append(f"the neighbour's chat was slow (the loop was held by {dict(holders)})")
        return figures | own, faults


async def benchmark(options, cases):
    results = {}
    for name in options.cases or cases:
        figures, faults = await measure(options, cases[name])
        results[name] = figures | {"faults": faults}
        if not options.json:
            print(f"{name}: {'; '.join(faults) or 'passed'}")
            shown = (f"{figure} {round(value, 1):,}" for figure, value in figures.items())
            print("  " + ", ".join(shown), flush=True)
    return results


if __name__ == "__main__":
    cases, parser = all_cases(), options_of(__doc__)
    parser.set_defaults(workers=1)
    parser.add_argument("cases", nargs="*", help=f"all by default: {', '.join(cases)}")
    parser.add_argument("--megabytes", type=int, default=1024, help="the cap")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"there is no case {', '.join(unknown)}")
    results = uvloop.run(benchmark(options, cases))
    if options.json:
        print(json.dumps(results, indent=2))
    raise SystemExit(any(each["faults"] for each in results.values()))
