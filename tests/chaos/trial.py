"""One trial: traffic flows while faults follow one another, and the checker then reads the logs."""

import asyncio
import secrets
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from random import Random

import aiohttp

from tests.chaos.checker import findings, read_logs
from tests.chaos.client import Scene
from tests.chaos.faults import Faults
from tests.chaos.workloads.orders import Orders
from tests.support.waiting import until

_BALANCER_SECONDS = 0.5
_PATIENCE = aiohttp.ClientTimeout(total=15)
_USUAL_RATE = 6
"""Orders a second, at which the other traffic has a pace of 1."""


class Trial:
    def __init__(self, scene, orders, others, random, say):
        self.faults = Faults(scene, random, orders.switch)
        self._scene, self._orders, self._others, self._say = scene, orders, others, say
        self._began = time.monotonic()

    async def inflict(self, names, runs, rate):
        """The faults are spread over the orders."""
        async with self._flowing([self._orders, *self._others], rate):
            for number, name in enumerate(names, 1):
                await asyncio.sleep(1)
                await self._accepted(runs * (number - 1) // len(names))
                self._progress(f"fault {number}: {name}")
                self._scene.note("faults", number=number, name=name)
                await self.faults.by_name[name]()
            await self._accepted(runs)

    @asynccontextmanager
    async def _flowing(self, workloads, rate):
        """Work keeps coming until the block ends, and is then all seen to be accepted."""
        over = asyncio.Event()
        async with asyncio.TaskGroup() as group:
            for each in workloads:
                group.create_task(each.flow(over, rate / _USUAL_RATE))
            yield
            over.set()

    async def _accepted(self, runs):
        await until(lambda: self._orders.accepted >= runs, 120 + runs)

    async def _settle(self, seconds):
        """A run that is still going by then is the checker's to find."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for each in (self._orders, *self._others):
                    await until(each.is_settled, seconds)

    async def roll(self, processes, rate):
        """Restarts each with SIGTERM, as a rolling update does. Gives what went wrong."""
        orders, scene = self._orders, self._scene
        await self._settle(120)
        orders.client.failed_requests.clear()
        orders.model_calls.clear()
        unclean = []
        async with self._flowing([orders], rate):
            for process in processes:
                self._progress(f"rolling restart: {process.name}")
                scene.out_of_rotation.add(process)
                await asyncio.sleep(_BALANCER_SECONDS)
                await asyncio.to_thread(process.stop)
                if process.ending != "exited with status 0":
                    unclean.append(f"{process.name} {process.ending}")
                await asyncio.to_thread(process.start)
                scene.out_of_rotation.remove(process)
        await until(orders.is_settled, 120)
        repeated = (order for (order, _), calls in orders.model_calls.items() if calls > 1)
        failed = orders.client.failed_requests
        found = (*unclean, *failed, *(f"{order} repeated a call" for order in repeated))
        return [f"in the rolling restart, {each}" for each in found]

    async def verdict(self, seconds=120):
        """The logs, and the checker's findings."""
        await self._settle(seconds)
        await self._orders.client.note_endings("endings")
        for each in self._others:
            await each.client.note_endings(f"{each.name}_endings")
        logs = read_logs(self._scene.folder)
        return logs, list(findings(logs))

    def _progress(self, text):
        seconds = time.monotonic() - self._began
        self._say(f"{seconds:5.0f} s {self._orders.accepted:7,} orders  {text}")


@asynccontextmanager
async def trial_on(cluster, seed, beside=(), say=print):
    """In organisations of its own, so that trials can share a cluster."""
    folder = cluster.folder.subfolder(f"trial-{secrets.token_hex(4)}")
    async with AsyncExitStack() as stack:
        http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=_PATIENCE)
        scene = Scene(cluster, folder, await stack.enter_async_context(http))
        orders = await Orders(scene, stack, Random(f"orders {seed}")).open()
        others = [await kind(scene, stack).open() for kind in beside]
        async with asyncio.TaskGroup() as group:
            approver = group.create_task(orders.approve())
            yield Trial(scene, orders, others, Random(f"faults {seed}"), say)
            approver.cancel()
