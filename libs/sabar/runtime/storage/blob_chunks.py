"""Write and read a blob's content in GridFS's layout, a piece at a time."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import AbstractAsyncContextManager, nullcontext

from sabar.runtime.security.stream_blanker import StreamBlanker
from sabar.runtime.storage.database import Collection, Document

CHUNK_BYTES = 255 * 1024
"""GridFS's own default."""

_WRITE_BYTES = 3 * CHUNK_BYTES
_AT_ONCE = 2


class MissingChunk(Exception):
    """The blob was deleted while it was read."""


class Chunks:
    def __init__(self, table: Collection) -> None:
        self._table = table
        self._streams = asyncio.Semaphore(_AT_ONCE)

    def _turn(self, done: int) -> AbstractAsyncContextManager[None]:
        """Long transfers take turns, so that they leave Motor's threads to the other queries."""
        return self._streams if done else nullcontext()

    async def write(self, blob: str, pieces: AsyncIterable[bytes]) -> int:
        """Store some content with its decision links blanked, and give its size."""
        blanker, size = StreamBlanker(), 0
        raw, ready = bytearray(), bytearray()

        async def flush(*, last: bool) -> None:
            nonlocal size
            if len(raw) > CHUNK_BYTES:
                ready.extend(await asyncio.to_thread(blanker.feed, raw, last=last))
            else:
                ready.extend(blanker.feed(raw, last=last))
            raw.clear()
            end = len(ready) if last else len(ready) - len(ready) % CHUNK_BYTES
            documents = [
                {
                    "files_id": blob,
                    "n": (size + at) // CHUNK_BYTES,
                    "data": bytes(ready[at : at + CHUNK_BYTES]),
                }
                for at in range(0, end, CHUNK_BYTES)
            ]
            del ready[:end]
            size += end
            if documents:
                async with self._turn(size - end):
                    await self._insert(documents)

        async for piece in pieces:
            if len(raw) >= _WRITE_BYTES:
                await flush(last=False)
            raw += piece
        await flush(last=True)
        return size

    async def _insert(self, documents: list[Document]) -> None:
        """Motor's thread outlasts a cancel, and its chunks would arrive after the clean-up."""
        insert = asyncio.ensure_future(self._table.insert_many(documents))
        try:
            await asyncio.shield(insert)
        except asyncio.CancelledError:
            await asyncio.wait([insert])
            raise

    async def read(self, blob: str, size: int, at_once: int) -> AsyncGenerator[bytes]:
        """Yield a blob's content. No cursor stays open, so the reader may be slow."""
        number = 0
        while size > 0:
            query = {"files_id": blob, "n": {"$gte": number}}
            async with self._turn(number):
                found = await self._table.find(query, sort=[("n", 1)], limit=at_once).to_list(None)
            if not found or found[-1]["n"] != number + len(found) - 1:
                raise MissingChunk(blob)
            number += len(found)
            while found:
                data = found.pop(0)["data"]
                size -= len(data)
                yield data
