"""Index each file once, on whichever replica claims it.

A file's parts depend only on its bytes and have fixed ids, so a replica that takes over after a
crash writes the same ones. No search reads them until the record says `ready`.
"""

import asyncio
import time
from contextlib import suppress
from functools import partial
from secrets import token_hex

import structlog

from sabar.contracts import subjects
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import Message
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.hosting.supervisor import supervise
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.database import Document, stamped
from sabar.runtime.storage.documents import PARSER_VERSION, Documents
from sabar_tool_executor.search.leases import renewing_lease
from sabar_tool_executor.search.parser_process import read_parts

log = structlog.get_logger()

_FILES_AT_ONCE = 2
_PARTS_AT_ONCE = 8


class Indexer:
    def __init__(self, documents: Documents, blobs: Blobs, bus: Bus, settings: Settings) -> None:
        self._blobs = blobs
        self._settings = settings
        self._documents = documents
        self._lease = settings.lease_seconds
        self._wake = asyncio.Event()
        bus.on_hint(subjects.INDEX_DUE, Message, lambda _: self._wake.set())

    async def run(self) -> None:
        await asyncio.gather(*(supervise("indexer", self._work) for _ in range(_FILES_AT_ONCE)))

    async def _work(self) -> None:
        while True:
            self._wake.clear()
            try:
                if await self.index_next():
                    continue
            except Exception:
                log.exception("indexing failed, and will be tried again")
            with suppress(TimeoutError):
                async with asyncio.timeout(self._lease / 2):
                    await self._wake.wait()

    async def index_next(self) -> bool:
        """Claim one file that is due, and index or remove it. False if none is."""
        holder = token_hex(8)
        record = await retry_on_outage(
            lambda: self._documents.records.unscoped.find_one_and_update(
                {"due": {"$lte": time.time()}},
                {"$set": {"holder": holder, "due": time.time() + self._lease}},
                sort=[("due", 1)],
            )
        )
        if record is None:
            return False
        mine = {"_id": record["_id"], "holder": holder}
        async with renewing_lease(self._documents.records.of(record["org"]), mine, self._lease):
            await retry_on_outage(partial(self._process, record, mine))
        return True

    async def _process(self, record: Document, mine: Document) -> None:
        documents, org, file = self._documents, record["org"], record["file"]
        records = documents.records.of(org)
        if record["status"] == "removed":
            await documents.purge(org, file)
            await records.delete(mine)
            return
        try:
            # If it is settled, its last holder died while deleting what it replaces.
            is_processd = record["status"] != "indexing"
            outcome = {"status": record["status"]} if is_processd else await self._index(org, file)
        except SabarError as error:
            if error.failure.code == "not_found":
                await documents.forget(org, [file])
            if error.failure.code == "not_found" or error.failure.retryable:
                return
            outcome = {"status": "failed", "error": error.failure.message}
        # It stays due until what it replaces is gone, so that another replica can finish that.
        if "workflow" in record and await records.update(mine, {"$set": outcome}):
            await documents.keep_latest(org, record["workflow"], record["name"])
        done = await records.update(mine, {"$set": outcome, "$unset": {"due": "", "holder": ""}})
        if not done and not await records.count({"file": file, "status": {"$ne": "removed"}}):
            await documents.purge(org, file)

    async def _index(self, org: str, file: str) -> Document:
        stored = await self._blobs.get(org, file, "file")
        read = await read_parts(stored, self._settings)
        notes = read[0].pop("notes", [])
        parts = [
            stamped(org, part | {"_id": f"{org}/{file}/{number}", "file": file, "number": number})
            for number, part in enumerate(read)
        ]
        for start in range(0, len(parts), _PARTS_AT_ONCE):
            some = parts[start : start + _PARTS_AT_ONCE]
            await retry_on_outage(partial(self._documents.parts.insert_each, some))
        passages = sum(len(part["passages"]) for part in parts)
        return {"status": "ready", "passages": passages, "notes": notes, "reader": PARSER_VERSION}
