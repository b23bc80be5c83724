"""Pauses a workflow under load on two workers, and resumes it through a SIGKILL.

Each run makes a write, waits, and makes another. First the workflow is paused and resumed a few
times during a flood. Then half-done runs wait out a pause with as many queued ones, which are to
start on a mended version. It fails if a write begins while paused, or is lost or repeated.
"""

import argparse
import asyncio
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import uvloop
from pymongo import MongoClient

from tests.bench.stage import each_of
from tests.bench.waiting import at_rest
from tests.support.deployment import Deployment, start
from tests.support.tools import ToolServer
from tests.support.user import User, ok
from tests.support.waiting import until

_IN_FLIGHT = 32
_LONGEST_SECONDS = 3600
_PAUSES = 4
_CAP = 64


def nodes(second):
    write = {"type": "http", "connection": "shop", "method": "POST"}
    return {
        "hook": {"type": "webhook", "path": "in", "auth": "none", "next": "first"},
        "first": write | {"url": "/first/{input.n}", "next": "wait"},
        "wait": {"type": "wait", "until": "{input.until}", "next": "second"},
        "second": write | {"url": f"/{second}/{{input.n}}"},
    }


class Incident:
    def __init__(self, deployment, user, shop):
        self.deployment, self.user = deployment, user
        self.runs = MongoClient(deployment.mongo.url).sabar.runs
        self.writes = []
        shop.answer = self._note

    async def _note(self, received):
        self.writes.append((time.time(), received.path))
        await asyncio.sleep(0.02)

    async def send(self, numbers, due=0):
        async def one(n):
            at = datetime.fromtimestamp(due, UTC).isoformat()
            ok(await self.user.hook(json={"n": n, "until": at}))

        await each_of(numbers, one, _IN_FLIGHT)

    async def switch(self, action):
        ok(await self.user.api.post(f"/workflows/flow/{action}"))
        return time.time()

    async def until_none(self, query):
        async def is_none():
            await asyncio.sleep(0.2)  # Each look reads every run.
            return not await asyncio.to_thread(self.runs.find_one, query)

        await until(is_none, _LONGEST_SECONDS)

    async def flood(self, numbers):
        """Gives the writes that arrived between a pause's answer and the next resume."""
        sending, late = asyncio.create_task(self.send(numbers)), []
        for _ in range(_PAUSES):
            await asyncio.sleep(1)
            answered = await self.switch("pause")
            await asyncio.sleep(2)
            late += [path for at, path in self.writes if at > answered]
            await self.switch("resume")
        await sending
        await self.until_none({"status": {"$in": ["queued", "running"]}})
        return late

    async def stop_halfway(self, begun, queued):
        due = time.time() + 10 + len(begun) / 25
        await self.send(begun, due)
        await self.until_none({"status": {"$in": ["queued", "running"]}})
        await self.switch("pause")
        await self.send(queued)
        await self.until_none({"status": "waiting", "backlog": None})

    async def resume_through_a_kill(self, runs):
        before, began = len(self.writes), await self.switch("resume")
        await until(lambda: len(self.writes) >= before + runs // 2, _LONGEST_SECONDS)
        self.deployment.services[1].kill()
        await self.until_none({"status": {"$in": ["queued", "running"]}})
        return time.time() - began, [path for _, path in self.writes[before:]]


async def benchmark(options, deployment):
    await asyncio.to_thread(start, deployment.all_in_one(), deployment.all_in_one())
    count = options.runs
    flood, begun, queued = (range(n * count, (n + 1) * count) for n in range(3))
    async with (
        asyncio.timeout(_LONGEST_SECONDS),
        ToolServer(record=False) as shop,
        User(deployment.services[0].url, deployment.admin_key) as user,
    ):
        await user.connect("shop", "http", base_url=shop.url)
        await user.publish(nodes("old"))
        incident = Incident(deployment, user, shop)
        late = await incident.flood(flood)
        before = await at_rest(deployment, options.idle)
        await incident.stop_halfway(begun, queued)
        paused = await at_rest(deployment, options.idle)
        await user.publish(nodes("mended"))
        seconds, resumed = await incident.resume_through_a_kill(count)
        asked = ok(await user.api.get("/approvals", params={"kind": "outcome", "limit": 500}))
    made = Counter(path for _, path in incident.writes)
    wanted = {f"/first/{n}" for n in (*flood, *begun, *queued)}
    wanted |= {f"/old/{n}" for n in (*flood, *begun)} | {f"/mended/{n}" for n in queued}
    numbers = [int(path.rpartition("/")[2]) for path in resumed if "/mended/" not in path]
    early = [n - begun[0] - place for place, n in enumerate(numbers)]
    unfinished = incident.runs.count_documents({"status": {"$ne": "succeeded"}})
    faults = {
        "writes while paused": len(late),
        "writes repeated": sum(made.values()) - len(made),
        "writes of the wrong version": len(made.keys() - wanted),
        "runs neither done nor asking": unfinished - len(asked["items"]),
    }
    idle = [name for name in before if name.startswith("idle")]
    return faults, {
        "runs asking about a write that was cut off": len(asked["items"]),
        "seconds to finish them all": seconds,
        "most places that a run jumped": max(early),
        **{f"{name}, before": before[name] for name in idle},
        **{f"{name}, paused": paused[name] for name in idle},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5000, help="of each of the three kinds")
    parser.add_argument("--idle", type=float, default=30, help="seconds over which CPU is measured")
    options = parser.parse_args()
    settings = {"SABAR_LEASE_SECONDS": "10", "SABAR_WORKFLOW_CONCURRENCY": str(_CAP)}
    with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder), **settings) as own:
        faults, figures = uvloop.run(benchmark(options, own))
    for name, figure in (faults | figures).items():
        print(f"{name:<44}{figure:>10,.{int(isinstance(figure, float))}f}")
    if any(faults.values()):
        raise SystemExit("The pause did not hold")


if __name__ == "__main__":
    main()
