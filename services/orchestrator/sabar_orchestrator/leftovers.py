"""Remove what a crash left behind: the bodies of large messages, and the rows of tables."""

import asyncio

from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.tables import Tables

_PAUSE_SECONDS = 3600


async def sweep_leftovers(blobs: Blobs, tables: Tables) -> None:
    while True:
        await retry_on_outage(blobs.drop_abandoned_messages)
        await retry_on_outage(tables.sweep)
        await asyncio.sleep(_PAUSE_SECONDS)
