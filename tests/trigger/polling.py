"""A published `poll` on a bare platform, whose polls a test makes by hand."""

import time
from contextlib import asynccontextmanager

from sabar.contracts.connections import Allowance
from sabar.runtime.security.secrets import new_key
from sabar.runtime.storage.polls.timers import poll_statuses
from sabar_tool_executor.main import action_contexts, poller
from tests.support.bare import ORG, bare_platform
from tests.trigger.plugins import publish, stored_events


class Polling:
    def __init__(self, platform):
        self.platform = platform
        self._poller = poller(platform, action_contexts(platform))
        self._reported = 0

    async def connect(self, name, provider, **fields):
        await self.platform.connections.create(ORG, name, provider, fields)
        await self.platform.connections.allow(ORG, name, Allowance(private=True, http=True))

    async def publish(self, block, **settings):
        """Gives the warnings' messages."""
        warnings = await publish(self.platform, new={"type": "poll", "block": block, **settings})
        return [each.message for each in warnings]

    async def poll(self):
        """Polls until nothing is due, and gives the inputs of the new runs."""
        due = {"$set": {"published.polls.$[].due": 1}}
        await self.platform.workflows.table.of(ORG).update_all({}, due)
        while lease := await self._poller.claim():
            await self._poller.serve(lease)
        self.events = await stored_events(self.platform)
        new, self._reported = self.events[self._reported :], len(self.events)
        workflow = await self.platform.workflows.get(ORG, "flow")
        self.status = poll_statuses(workflow, time.time())["new"]
        return [event["body"] for event in new]

    async def found(self):
        """As `poll`, for one that must succeed."""
        bodies = await self.poll()
        assert self.status.error is None
        return bodies

    @property
    def notices(self):
        return [each.reason for each in self.status.skipped]


@asynccontextmanager
async def polling(servers):
    async with bare_platform(servers, encryption_keys=new_key()) as platform:
        yield Polling(platform)
        await platform.egress.close()
