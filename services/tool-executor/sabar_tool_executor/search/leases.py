"""Keeping a claim on a stored document, whose `due` says when another replica may take it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sabar.runtime.database import Document, Scoped
from sabar.runtime.outages import outlast


@asynccontextmanager
async def renewed(table: Scoped, mine: Document, seconds: float) -> AsyncIterator[None]:
    async def renew() -> None:
        while True:
            await asyncio.sleep(seconds / 4)
            await outlast(lambda: table.update(mine, {"$set": {"due": time.time() + seconds}}))

    renewal = asyncio.create_task(renew())
    try:
        yield
    finally:
        renewal.cancel()
