import asyncio
from abc import ABC, abstractmethod
from itertools import count

from tests.chaos.client import Client
from tests.support.provider import Drop, Fail, ScriptedProvider
from tests.support.tools import ToolServer
from tests.support.user import User


class Workload(ABC):
    name: str
    seconds: float
    """From one piece of work to the next, at a pace of 1."""
    most_ahead = 10
    """Pieces that may be unfinished. A small machine must still get through them all."""

    def __init__(self, scene, stack):
        self.scene, self.stack, self.note = scene, stack, scene.note
        self.unfinished = set()
        self._numbers = count()

    async def open(self):
        cluster = self.scene.cluster
        user = User(cluster.replicas("api")[0].url, cluster.admin_key)
        self.user = await self.stack.enter_async_context(user)
        self.client = Client(self.scene, self.user)
        await self.prepare()
        return self

    @abstractmethod
    async def prepare(self):
        """Start its servers, and publish its workflows."""

    @abstractmethod
    async def send(self, number):
        """Give Sabar a piece of work, and note it in `unfinished`."""

    async def flow(self, over, pace):
        while not over.is_set():
            if len(self.unfinished) < self.most_ahead:
                await self.send(next(self._numbers))
            await asyncio.sleep(self.seconds / pace)

    async def is_settled(self):
        return not self.unfinished and await self.client.is_settled()

    async def serve_model(self, script):
        async def answer(seen):
            step = script(seen)
            match self.scene.provider_fault:
                case "hangs":
                    await asyncio.sleep(3600)
                case "resets":
                    return Drop("Let me")
                case "429":
                    return Fail(429, retry_after=1)
            await asyncio.sleep(0.1)  # So that every fault finds calls in flight.
            return step

        model = await self.stack.enter_async_context(ScriptedProvider(answer, record=False))
        await self.user.connect_model(model, "chat_completions")

    async def serve(self, answer):
        return (await self.stack.enter_async_context(ToolServer(answer, record=False))).url

    async def serve_shop(self, answer):
        await self.user.connect("shop", "http", base_url=await self.serve(answer))
