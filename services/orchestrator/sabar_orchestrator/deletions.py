"""Finishing the deletion of workflows: cancelling their last runs, and resuming after a crash."""

import asyncio

import structlog

from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.erasure.workflows import LEASE_SECONDS, Deletion

log = structlog.get_logger()


class DeletionSweeper:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform

    async def run(self) -> None:
        while True:
            try:
                while await retry_on_outage(self.sweep):
                    pass
            except Exception:
                log.exception("deleting a workflow failed, and will be tried again")
            await asyncio.sleep(self._platform.settings.lease_seconds / 4)

    async def sweep(self) -> bool:
        """One tombstone. False if none was due."""
        tombstone = await self._platform.tombstones.claim(LEASE_SECONDS)
        if tombstone is not None:
            await Deletion(self._platform, tombstone).advance()
        return tombstone is not None
