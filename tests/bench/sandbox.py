"""Measures what a sandbox call adds to a run, from the API's request to its answer.

Each kind of run is made in turn, one at a time, and its answer is checked. What a call adds is the
median of its runs less that of a run whose one step needs no worker. CPU is that of
the worker, its sandboxes, NATS and MongoDB, and depends far less on the machine's other work.
"""

import argparse
import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

import psutil
import uvloop

from tests.support.deployment import Deployment
from tests.support.flows import one_step
from tests.support.user import User

CHART = "import pandas; pandas.Series([1, 2]).plot().figure.savefig('chart.png'); "


def code(work="", **settings):
    return one_step(type="code", code=f"def main(input): {work}return input", **settings)


KINDS = {
    "no-call": one_step(type="transform", value="{input}"),
    "trivial": code(),
    "in-workspace": code(workspace=True),
    "writes-a-file": code("open('a.txt', 'w').write(input); ", workspace=True),
    "draws-a-chart": code(CHART, workspace=True),
}


def cpu_seconds(deployment):
    processes = (*deployment.services, deployment.nats, deployment.mongo)
    return sum(sum(psutil.Process(each.pid).cpu_times()[:4]) for each in processes)


async def measure(user, deployment, name):
    """Milliseconds on the clock, and of CPU."""
    used, began = cpu_seconds(deployment), time.perf_counter()
    run = await user.run("ping", name)
    if run["last_output"] != "ping":
        raise SystemExit(f"Wrong result: {run}")
    return (time.perf_counter() - began) * 1000, (cpu_seconds(deployment) - used) * 1000


async def benchmark(options, deployment):
    await asyncio.to_thread(deployment.all_in_one().start)
    samples = {name: [] for name in KINDS}
    async with User(deployment.services[0].url, deployment.admin_key) as user:
        for name, nodes in KINDS.items():
            await user.publish(nodes, name)
            await measure(user, deployment, name)
        for number in range(options.runs):
            for name in KINDS:
                if name != "draws-a-chart" or number % 10 == 0:
                    samples[name].append(await measure(user, deployment, name))
    medians = {
        name: [statistics.median(column) for column in zip(*each, strict=True)]
        for name, each in samples.items()
    }
    base_clock, base_cpu = medians.pop("no-call")
    print(f"Load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores. No call: {base_clock:.0f} ms")
    for name, (clock, cpu) in medians.items():
        print(
            f"{name:<15} adds {clock - base_clock:>6.0f} ms, and {cpu - base_cpu:>5.0f} ms of CPU"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder)) as deployment:
        uvloop.run(benchmark(options, deployment))


if __name__ == "__main__":
    main()
