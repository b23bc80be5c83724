"""Bring a database that an earlier release wrote up to this release's format."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping

import structlog

from sabar.contracts.base import FORMAT
from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.supervisor import supervise
from sabar.runtime.storage.database import Database, Document

log = structlog.get_logger()

Migration = Callable[[Database], Awaitable[None]]

MIGRATIONS: Mapping[int, Migration] = {}
"""The steps, by the format that each leads to. A crash repeats one, so it must be idempotent."""

TABLE = "installation"
RECORD = {"_id": "format"}
UPGRADED_AT = "upgraded_at"
"""When a later release first opened a database of the first. 0 if the first never had it."""


def check_format(found: int, what: str, known: int = FORMAT) -> None:
    if found > known:
        raise SabarError(
            "newer_format",
            f"{what} is in format {found}, and this release of Sabar reads up to {known}. "
            "Use the release that wrote it, or a later one",
        )


async def migrate(
    database: Database, lease: float, migrations: Mapping[int, Migration] = MIGRATIONS
) -> None:
    """Run the missing steps. One replica does each under a lease, while the others wait."""
    table, wanted = database.table(TABLE).unscoped, max(migrations, default=1)

    def held() -> Document:
        return {"$set": {"held_until": time.time() + lease}}

    async def renew() -> None:
        while True:
            await asyncio.sleep(lease / 4)
            await retry_on_outage(lambda: table.update_one(RECORD, held()))

    # A database with no record is new or in the first format, and the steps suit both.
    first = {"format": 1, "held_until": 0, UPGRADED_AT: 0}
    await table.update_one(RECORD, {"$setOnInsert": first}, upsert=True)
    while True:
        record = await table.find_one(RECORD) or {}
        if record.get("restoring"):
            message = (
                "A restore into this database has not finished. The server's administrator must "
                "run it again (`sabar restore`)"
            )
            raise SabarError("unfinished_restore", message)
        check_format(found := record.get("format", 1), "The database", wanted)
        if found == wanted:
            return
        free = {**RECORD, "format": found, "held_until": {"$lt": time.time()}}
        if not await table.find_one_and_update(free, held()):
            await asyncio.sleep(lease / 10)
            continue
        log.info("migrating the database", to=found + 1)
        renewal = asyncio.create_task(supervise("migration.lease", renew))
        try:
            await migrations[found + 1](database)
        finally:
            renewal.cancel()
        await table.update_one(RECORD, {"$max": {"format": found + 1}, "$set": {"held_until": 0}})
