"""Renew a claim on a stored document, whose `due` says when another replica may take it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.supervisor import supervise
from sabar.runtime.storage.database import Document, Scoped


@asynccontextmanager
async def renewing_lease(table: Scoped, mine: Document, seconds: float) -> AsyncIterator[None]:
    async def renew() -> None:
        while True:
            await asyncio.sleep(seconds / 4)
            await retry_on_outage(
                lambda: table.update(mine, {"$set": {"due": time.time() + seconds}})
            )

    renewal = asyncio.create_task(supervise("lease", renew))
    try:
        yield
    finally:
        renewal.cancel()
