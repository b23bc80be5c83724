"""Each fault breaks something, lets it stay broken for a moment, and mends it."""

import asyncio
import os
import shutil
import signal
from contextlib import suppress
from functools import partial

import nats
from pymongo import MongoClient
from pymongo.errors import AutoReconnect, PyMongoError

from sabar.contracts.subjects import Queue
from tests.chaos.machines import Namespaces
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
    def __init__(self, scene, random, switch):
        cluster = self._cluster = scene.cluster
        self._scene, self._random = scene, random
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
            "a pause, and SIGKILL of an orchestrator at the resume": partial(self._pause, switch),
            "poison messages": self._poison,
            **{f"provider {how}": partial(self._spoil, how) for how in ("hangs", "resets", "429")},
        }
        if isinstance(cluster.machines, Namespaces):
            self.by_name |= self._of_machines()

    def _of_machines(self):
        cuts = {
            "an orchestrator is cut off from NATS": partial(self._from_nats, "orchestrator"),
            "a service is cut off from NATS": self._from_nats,
            "a tool executor is cut off from MongoDB": partial(self._from_mongo, "tool-executor"),
            "a service is cut off from MongoDB": self._from_mongo,
            "a NATS node is cut off from its peers": self._nats_from_peers,
            "MongoDB's primary is cut off from its set": self._primary_from_set,
        }
        return {
            **{name: partial(self._cut, sides, one_way=False) for name, sides in cuts.items()},
            **{
                f"{name}, one way": partial(self._cut, sides, one_way=True)
                for name, sides in cuts.items()
                if not name.startswith(("an orchestrator", "a tool executor"))
            },
            "a NATS node's disk is full": partial(self._fill_nats, 1),
            "every NATS disk is full": partial(self._fill_nats, 3),
            "the disk of MongoDB's primary is full": partial(self._fill_mongo, everywhere=False),
            "every MongoDB disk is full": partial(self._fill_mongo, everywhere=True),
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

    async def _pause(self, switch):
        await switch("pause")
        await self._a_while(3)
        await switch("resume")
        await self._kill("orchestrator")

    async def _lose_one(self, processes, longest=None):
        await self._restart([self._random.choice(processes)], longest or 2 * self._cluster.lease)

    async def _restart(self, processes, longest=2, *, wipe=False):
        for process in processes:
            process.kill()
            self._scene.note("stops", process=process.name)
            if wipe:
                shutil.rmtree(process.store)
        await self._a_while(longest)
        await asyncio.to_thread(start, *processes)

    async def _freeze(self, service):
        """For longer than a lease, so that it wakes to find its work taken."""
        pid = self._random.choice(self._cluster.replicas(service)).pid
        os.kill(pid, signal.SIGSTOP)
        await asyncio.sleep(self._random.uniform(1.2, 1.8) * self._cluster.lease)
        os.kill(pid, signal.SIGCONT)

    async def _crash(self, point):
        (self._cluster.markers / point).touch()
        replicas = self._cluster.replicas(POINTS[point][0])
        dead = await until(lambda: [process for process in replicas if not process.alive], 180)
        self._scene.note("stops", process=dead[0].name)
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
        self._scene.provider_fault = how
        await self._a_while(3)
        self._scene.provider_fault = None

    def _a_replica(self, service):
        return self._random.choice(self._cluster.replicas(service or self._random.choice(SERVICES)))

    async def _from_nats(self, service=None):
        return self._a_replica(service), self._cluster.nats

    async def _from_mongo(self, service=None):
        return self._a_replica(service), self._cluster.mongo

    async def _nats_from_peers(self):
        return self._random.choice(self._cluster.nats), self._cluster.nats

    async def _primary_from_set(self):
        return await asyncio.to_thread(self._primary), self._cluster.mongo

    def _primary(self):
        with MongoClient(self._cluster.mongo_url) as client:
            address = client.admin.command("hello")["me"]
        return next(node for node in self._cluster.mongo if node.address == address)

    async def _cut(self, sides, *, one_way):
        """Long enough for leases to run out, and for the others to hold an election."""
        process, others = await sides()
        ways = self._random.sample([([process], others), (others, [process])], 1 if one_way else 2)
        async with self._cluster.machines.dropping(*ways):
            if others is self._cluster.mongo:
                self._scene.note("stops", process=process.name)
            await asyncio.sleep(self._random.uniform(2, 3.5) * self._cluster.lease)

    async def _fill_nats(self, count):
        """A cluster's node turns JetStream off or freezes, so its operator then restarts it."""
        nodes = self._random.sample(self._cluster.nats, count)
        async with self._cluster.machines.full([node.disk for node in nodes]):
            await asyncio.sleep(2 * self._cluster.lease)
            if count == len(self._cluster.nats):
                await self._note_readiness()
        await self._restart(nodes, 0.5)

    async def _note_readiness(self):
        """Ask a service that may not ask NATS about its queues."""
        url = self._cluster.replicas("api")[0].url

        async def lack(query=""):
            async with self._scene.http.get(f"{url}/readyz{query}") as response:
                return (await response.json()).get("detail")

        async def lack_of_nats():
            return "NATS" in (said := await lack() or "") and said

        said = None
        with suppress(TimeoutError):
            said = await until(lack_of_nats, 30 + 4 * self._cluster.lease)
        self._scene.note("readiness", said=said, said_serving=await lack("?serving=true"))

    async def _fill_mongo(self, *, everywhere):
        """A node exits at its next checkpoint, and is started again once there is room."""

        def checkpoint(node):
            options = {"directConnection": True, "timeoutMS": 5000}
            with suppress(PyMongoError), MongoClient(node.address, **options) as client:
                client.admin.command("fsync")

        nodes = self._cluster.mongo if everywhere else [await asyncio.to_thread(self._primary)]
        async with self._cluster.machines.full([node.disk for node in nodes]):
            await self._a_while(3)
            await asyncio.gather(*(asyncio.to_thread(checkpoint, node) for node in nodes))
            await asyncio.sleep(self._cluster.lease)
        await asyncio.to_thread(start, *nodes)
