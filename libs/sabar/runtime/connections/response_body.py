"""Receive a response at its server's pace, and keep a large one on disk until there is memory."""

import zlib
from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack

from sabar.contracts.failures import Interrupted, SabarError
from sabar.runtime.hosting.call_memory import CallMemory
from sabar.runtime.hosting.memory_budget import SMALL_BYTES, json_weight
from sabar.runtime.hosting.spool import Spool, Spooled

_PIECE_BYTES = 256 * 1024
_GZIP = 16 + zlib.MAX_WBITS


class ResponseBody:
    """The bytes that have come and have not been taken. Close it, to give back its disk."""

    def __init__(self, memory: CallMemory, most: int) -> None:
        self.size = 0
        self.most = most
        """How large it may become, which is the room that it asks for on disk."""
        self.waited = False
        """It kept its server waiting, for lack of room on disk."""
        self._memory = memory
        self._chunks: list[bytes] = []
        self._spool: Spool | None = None
        self._disk: ExitStack | None = None
        self._disk_is_full = False

    @property
    def is_large(self) -> bool:
        return self._spool is not None

    async def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._chunks.append(chunk)
        if self.size <= SMALL_BYTES:
            return
        self._spool = self._spool or Spool()
        content = self._drained()
        if self._disk_is_full:
            self._spool.keep(content)
        else:
            try:
                await self._spool.add(content)
            except SabarError:  # To give up now would leave a write's outcome unknown.
                self._disk_is_full = True
        if self._disk_is_full:
            await self._memory.take(len(content), len(content))
        elif self._disk is None:
            self._disk = ExitStack()
            self.waited = await self._memory.take_disk(self.most, self._disk)

    async def head(self) -> bytes:
        return await self._spooled().head()

    def pieces(self) -> AsyncGenerator[bytes]:
        return self._spooled().pieces()

    async def take(self, *, is_text: bool) -> bytes:
        """Wait for memory, and give all that has come since the last time."""
        if self._spool is None:
            content = self._drained()
            await self._memory.take(len(content))
        else:
            weight = sum([json_weight(each) async for each in self.pieces()]) if is_text else None
            await self._memory.take(self.size, weight)
            content = await self._spooled().read()
            await self._memory.give_way(self.size)
        self.close()
        return content

    def empty(self) -> None:
        """Drop what has come, and keep the room for it."""
        if self._spool:
            self._spool.close()
        self.size, self.waited, self._chunks, self._spool = 0, False, [], None

    def close(self) -> None:
        self.empty()
        if self._disk:
            self._disk.close()
        self._disk = None

    def _drained(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)

    def _spooled(self) -> Spooled:
        assert self._spool is not None
        return Spooled(self._spool, 0, self.size)


class Gunzip:
    """Decompress in pieces of a bounded size. aiohttp would pass a stream that is cut short."""

    def __init__(self) -> None:
        self._member = zlib.decompressobj(_GZIP)
        self._has_begun = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        self._has_begun = True
        while True:
            if self._member.eof:
                # Zeros may pad a member, and another may follow it.
                if not (chunk := chunk.lstrip(b"\0")):
                    return
                self._member = zlib.decompressobj(_GZIP)
            try:
                piece = self._member.decompress(chunk, _PIECE_BYTES)
            except zlib.error:
                raise _damaged() from None
            yield piece
            chunk = self._member.unused_data if self._member.eof else self._member.unconsumed_tail
            if not chunk and len(piece) < _PIECE_BYTES:
                return

    def finish(self) -> None:
        if self._has_begun and not self._member.eof:
            raise _damaged()


def _damaged() -> Interrupted:
    message = "The response's compressed content is cut short or damaged"
    return Interrupted("connection_lost", message, retryable=True)
