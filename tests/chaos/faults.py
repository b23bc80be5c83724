"""Each fault breaks something, lets it stay broken for a moment, and mends it."""

import asyncio
import os
import shutil
import signal
from contextlib import suppress
from functools import partial

import nats
from pymongo import MongoClient
from pymongo.errors import AutoReconnect

from sabar.contracts.subjects import Queue
from tests.chaos.cluster import LEASE_SECONDS
from tests.chaos.sabotage import POINTS
from tests.support.deployment import SERVICES, start
from tests.support.waiting import until

_POISONS = (
    (b"\xff\x00 not JSON", {}),
    (b"{}", {"Sabar-Org": "nobody", "correlation_id": "run_none"}),
    (b'{"format": 99, "kind": "from a later release"}', {"traceparent": "?"}),
    (b"", {"Sabar-Org": "nobody", "Sabar-Blob": "none"}),
    (b"[" * 100_000, {}),
)


class Faults:
    def __init__(self, cluster, traffic, random):
        self._cluster, self._traffic, self._random = cluster, traffic, random
        self.by_name = {
            **{f"SIGKILL of {name}": partial(self._kill, name) for name in SERVICES},
            **{f"SIGSTOP of {name}": partial(self._freeze, name) for name in SERVICES},
            **{f"crash once {point}": partial(self._crash, point) for point in POINTS},
            "NATS restarts": partial(self._restart, cluster.nats),
            "NATS loses its store": partial(self._restart, cluster.nats, wipe=True),
            "NATS loses a node": partial(self._lose_one, cluster.nats),
            "MongoDB restarts": partial(self._restart, cluster.mongo),
            "MongoDB loses a node": partial(self._lose_one, cluster.mongo),
            "MongoDB's primary steps down": partial(asyncio.to_thread, self._step_down),
            "poison messages": self._poison,
            **{f"provider {how}": partial(self._spoil, how) for how in ("hangs", "resets", "429")},
        }

    def drawn(self, count):
        """Every kind comes once before any comes again."""
        names = []
        while len(names) < count:
            names += self._random.sample(list(self.by_name), len(self.by_name))
        return names[:count]

    async def _a_while(self, longest=2):
        await asyncio.sleep(self._random.uniform(0.5, longest))

    async def _kill(self, service):
        await self._lose_one(self._cluster.replicas(service), 1)

    async def _lose_one(self, processes, longest=2 * LEASE_SECONDS):
        await self._restart([self._random.choice(processes)], longest)

    async def _restart(self, processes, longest=2, *, wipe=False):
        for process in processes:
            process.kill()
            if wipe:
                shutil.rmtree(process.store)
        await self._a_while(longest)
        await asyncio.to_thread(start, *processes)

    async def _freeze(self, service):
        """For longer than a lease, so that it wakes to find its work taken."""
        pid = self._random.choice(self._cluster.replicas(service)).pid
        os.kill(pid, signal.SIGSTOP)
        await asyncio.sleep(self._random.uniform(1.2, 1.8) * LEASE_SECONDS)
        os.kill(pid, signal.SIGCONT)

    async def _crash(self, point):
        (self._cluster.markers / point).touch()
        replicas = self._cluster.replicas(POINTS[point][0])
        await until(lambda: not all(process.alive for process in replicas), 120)
        await asyncio.to_thread(start, *replicas)

    def _step_down(self):
        with MongoClient(self._cluster.mongo_url) as client, suppress(AutoReconnect):
            # Forced, so that it does not wait for a secondary to have every write.
            client.admin.command("replSetStepDown", 5, force=True)

    async def _poison(self):
        client = await nats.connect(
            self._cluster.nats_url.split(","),
            user="orchestrator",
            password=self._cluster.password("orchestrator"),
        )
        for queue in Queue:
            for body, headers in _POISONS:
                await client.publish(queue.subject, body, headers=headers or None)
        await client.drain()

    async def _spoil(self, how):
        self._traffic.provider_fault = how
        await self._a_while(3)
        self._traffic.provider_fault = None
