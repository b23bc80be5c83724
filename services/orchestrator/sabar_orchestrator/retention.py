"""Erase what has outlived its organisation's retention, and what a crash left half erased."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.runs.erasure.definitions import DefinitionEraser
from sabar.runtime.runs.erasure.eraser import RunEraser
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.retention import Retentions
from sabar.runtime.storage.summaries.erasure import BATCH, LEASE_SECONDS

_PASS_SECONDS = 600


class RetentionSweeper:
    def __init__(
        self,
        retentions: Retentions,
        eraser: RunEraser,
        definitions: DefinitionEraser,
        blobs: Blobs,
        idle_seconds: float,
    ) -> None:
        self._retentions = retentions
        self._eraser = eraser
        self._definitions = definitions
        self._blobs = blobs
        self._idle_seconds = idle_seconds

    async def watch_marked(self) -> None:
        """Finish erasing the runs that are marked for it."""
        await self._repeat(self._eraser.erase_due)

    async def watch_expired(self) -> None:
        await self._repeat(self.sweep_expired)

    async def _repeat(self, sweep: Callable[[], Awaitable[bool]]) -> None:
        while True:
            began = time.monotonic()
            busy = await retry_on_outage(sweep)
            # It rests as long as it worked, which leaves MongoDB to the runs.
            await asyncio.sleep(time.monotonic() - began if busy else self._idle_seconds)

    async def sweep_expired(self) -> bool:
        """Erase a batch of one organisation's runs, or else uploads, or else definitions."""
        if (claimed := await self._retentions.claim(LEASE_SECONDS)) is None:
            return False
        org, place = claimed["org"], claimed["place"]
        before = time.time() - claimed["days"] * 86400
        if "definition" in place:
            after = await self._definitions.erase_expired(org, before, place["definition"])
            place = {"definition": after} if after else {}
        elif "upload" not in place:
            after = await self._eraser.erase_expired(org, before, place.get("run"))
            place = {"run": after} if after else {"upload": ""}
        else:
            files = await self._blobs.uploads(org, before, place["upload"], BATCH)
            await self._eraser.erase_uploads(org, files)
            place = {"upload": files[-1]} if len(files) == BATCH else {"definition": ""}
        await self._retentions.release(claimed, place, 0 if place else _PASS_SECONDS)
        return True
