"""Whether replicas of the first release may still share this database."""

import math
import time

from sabar.runtime.storage.database import Database
from sabar.runtime.storage.migrations import RECORD, TABLE, UPGRADED_AT

LATER_WRITER = "+"
"""Begins a commit's `writer`, unless the first release wrote it."""


class FirstRelease:
    """Its replicas fail a run whose log or message they cannot read, where later ones leave it.

    They do not announce themselves, so they are presumed to run for a while after an upgrade.
    Until then, values are stored and sent whole, as they would have been by that release.
    """

    def __init__(self, database: Database, upgrade_seconds: float) -> None:
        self._table = database.table(TABLE).unscoped
        self._commits = database.table("commits").unscoped
        self._upgrade_seconds = upgrade_seconds
        self._gone_at = math.inf

    async def prepare(self) -> None:
        # After going back, or restoring that release's backup, the upgrade begins anew.
        change = "$max" if await self._wrote_last() else "$min"
        await self._table.update_one(RECORD, {change: {UPGRADED_AT: time.time()}})
        record = await self._table.find_one(RECORD) or {}
        self._gone_at = record.get(UPGRADED_AT, 0) + self._upgrade_seconds

    async def _wrote_last(self) -> bool:
        last = await self._commits.find_one({"seal": None}, {"writer": 1}, sort=[("$natural", -1)])
        return last is not None and not last["writer"].startswith(LATER_WRITER)

    @property
    def may_be_running(self) -> bool:
        return time.time() < self._gone_at
