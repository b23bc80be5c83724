"""Erasing what has outlived its organisation's retention, and what a crash left half erased."""

import asyncio
import time
from collections import defaultdict

import structlog

from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.erasure.definitions import expire_definitions
from sabar.runtime.runs.erasure.eraser import BATCH, FIELDS, IS_OVER, LEASE_SECONDS, Eraser
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.summaries import order_at

log = structlog.get_logger()

_PASS_SECONDS = 600


class RetentionSweeper:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._runs = platform.summaries.table

    async def run(self) -> None:
        while True:
            began, busy = time.monotonic(), False
            try:
                busy = await retry_on_outage(self.sweep_marked) | await retry_on_outage(
                    self.sweep_expired
                )
            except Exception:
                log.exception("erasing failed, and will be tried again")
            # It rests as long as it worked, which leaves MongoDB to the runs.
            idle = self._platform.settings.lease_seconds / 2
            await asyncio.sleep(time.monotonic() - began if busy else idle)

    async def sweep_marked(self) -> bool:
        """One batch. False if nothing was due."""
        due, by_org = {"erase_at": {"$lte": time.time()}}, defaultdict(list)
        async for run in self._runs.unjournaled.find(due | IS_OVER, FIELDS, limit=BATCH):
            by_org[run["org"]].append(run)
        for org, runs in by_org.items():
            lease = {"$set": {"erase_at": time.time() + LEASE_SECONDS}}
            ids = {"_id": {"$in": [run["_id"] for run in runs]}}
            await self._runs.latest(org).update_all(ids | due, lease)
            eraser = Eraser(self._platform, org)
            await eraser.erase([run for run in runs if "was" not in run])
            if markers := [run for run in runs if "was" in run]:
                await eraser.finish(markers)
        return bool(by_org)

    async def sweep_expired(self) -> bool:
        """One batch of one organisation: of its runs, then of its uploads, then of definitions."""
        retentions = self._platform.retentions
        if (claimed := await retentions.claim(LEASE_SECONDS)) is None:
            return False
        org, place = claimed["org"], claimed["place"]
        before = time.time() - claimed["days"] * 86400
        if "definition" in place:
            after = await expire_definitions(self._platform, org, before, place["definition"])
            place = {"definition": after} if after else {}
        elif "upload" not in place:
            after = await self._expire_runs(org, before, place.get("run"))
            place = {"run": after} if after else {"upload": ""}
        else:
            files = await self._platform.blobs.uploads(org, before, place["upload"], BATCH)
            await Eraser(self._platform, org).erase_uploads(files)
            place = {"upload": files[-1]} if len(files) == BATCH else {"definition": ""}
        await retentions.release(claimed, place, 0 if place else _PASS_SECONDS)
        return True

    async def _expire_runs(self, org: str, before: float, after: str | None) -> str | None:
        """A child goes with its first ancestor, once that and all its descendants have ended."""
        # `order` is the time of creation, so the indexes of the lists serve here too.
        old: Document = {"order": {"$gt": after or "", "$lt": order_at(before)}}
        query = old | IS_OVER | {"ended_at": {"$lt": before}, "parent": None}
        runs = await self._runs.latest(org).find(query, FIELDS, sort=[("order", 1)], limit=BATCH)
        eraser = Eraser(self._platform, org)
        held = set((await eraser.unfinished_under([run["_id"] for run in runs])).values())
        await eraser.erase([run for run in runs if run["_id"] not in held])
        return str(runs[-1]["order"]) if len(runs) == BATCH else None
