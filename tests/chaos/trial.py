"""One trial: orders flow while faults follow one another, and the checker then reads the logs."""

import asyncio
import secrets
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from random import Random

from tests.chaos.checker import read_logs, violations
from tests.chaos.faults import Faults
from tests.chaos.traffic import Traffic, workflow
from tests.support.provider import ScriptedProvider
from tests.support.tools import ToolServer
from tests.support.user import User
from tests.support.waiting import until

_BALANCER_SECONDS = 0.5


class Trial:
    def __init__(self, cluster, traffic, folder, random, say):
        self.traffic = traffic
        self.faults = Faults(cluster, traffic, random)
        self._cluster, self._folder, self._say = cluster, folder, say
        self._began = time.monotonic()

    async def inflict(self, names, runs, rate):
        """The faults are spread over the runs."""
        async with self.traffic.flowing(rate):
            for number, name in enumerate(names, 1):
                await asyncio.sleep(1)
                await self._accepted(runs * (number - 1) // len(names))
                self._progress(f"fault {number}: {name}")
                await self.faults.by_name[name]()
            await self._accepted(runs)

    async def _accepted(self, runs):
        await until(lambda: self.traffic.accepted >= runs, 120 + runs)

    async def roll(self, processes, rate):
        """Restarts each with SIGTERM, as a rolling update does. Gives what went wrong."""
        traffic = self.traffic
        await until(traffic.is_settled, 120)
        traffic.failed_requests.clear()
        traffic.model_calls.clear()
        unclean = []
        async with traffic.flowing(rate):
            for process in processes:
                self._progress(f"rolling restart: {process.name}")
                traffic.out_of_rotation.add(process)
                await asyncio.sleep(_BALANCER_SECONDS)
                await asyncio.to_thread(process.stop)
                if process.ending != "exited with status 0":
                    unclean.append(f"{process.name} {process.ending}")
                await asyncio.to_thread(process.start)
                traffic.out_of_rotation.remove(process)
        await until(traffic.is_settled, 120)
        repeated = (order for (order, _), calls in traffic.model_calls.items() if calls > 1)
        found = (*unclean, *traffic.failed_requests, *(f"{o} repeated a call" for o in repeated))
        return [f"in the rolling restart, {each}" for each in found]

    async def verdict(self, seconds=120):
        """The logs, and the checker's findings. A run that is still going by then is one."""
        with suppress(TimeoutError):
            await until(self.traffic.is_settled, seconds)
        await self.traffic.note_endings()
        logs = read_logs(self._folder)
        return logs, list(violations(**logs))

    def _progress(self, text):
        seconds = time.monotonic() - self._began
        self._say(f"{seconds:5.0f} s {self.traffic.accepted:7,} runs  {text}")


@asynccontextmanager
async def trial_on(cluster, seed, say=print):
    """In an organisation of its own, so that trials can share a cluster."""
    folder = cluster.folder.subfolder(f"trial-{secrets.token_hex(4)}")
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        user = await enter(User(cluster.replicas("api")[0].url, cluster.admin_key))
        traffic = Traffic(cluster, user.org, user.key, folder, Random(f"orders {seed}"))
        await enter(traffic.http)
        model = await enter(ScriptedProvider(traffic.model, record=False))
        shop = await enter(ToolServer(traffic.shop, record=False))
        await user.connect_model(model, "chat_completions")
        await user.connect("shop", "http", base_url=shop.url)
        for respond in ("accepted", "result"):
            await user.publish(workflow(respond), respond)
        approver = (await enter(asyncio.TaskGroup())).create_task(traffic.approve())
        yield Trial(cluster, traffic, folder, Random(f"faults {seed}"), say)
        approver.cancel()
