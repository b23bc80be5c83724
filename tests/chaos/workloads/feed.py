"""Polling: a list that grows, of which each item must start exactly one run."""

from aiohttp import web

from tests.chaos.client import RETRY
from tests.chaos.workloads.base import Workload
from tests.support.waiting import until

_SHOWN = 100
"""The latest items. More than can be unfinished, so none scrolls away unseen."""
_HTTP = {"type": "http", "connection": "shop"}
_WORKFLOW = {
    "new": {"type": "poll", "every": 1, "block": _HTTP | {"url": "/items"}, "next": "take"},
    "take": _HTTP | {"url": "/take/{input.id}", "retry": RETRY},
}


class Feed(Workload):
    name = "feed"
    seconds = 1
    most_ahead = 30

    async def prepare(self):
        self._items, self._polls = [{"id": "old"}], 0
        await self.serve_shop(self._shop)
        await self.user.publish(_WORKFLOW)
        # The first poll skips what it finds, and the second shows that it has been stored.
        await until(lambda: self._polls > 1)

    async def send(self, number):
        self.unfinished.add(item := f"I-{number}")
        self._items.append({"id": item})
        self.note("feed", item=item)

    def _shop(self, received):
        if received.path == "/items":
            self._polls += 1
            return self._items[-_SHOWN:]
        self.unfinished.discard(item := received.path.rpartition("/")[2])
        return web.Response(text=item)
