"""Keep content out of memory while it waits, in a temporary file that has no name."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import BinaryIO

import structlog

from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.pacing import Pacer

log = structlog.get_logger()

_BUFFER_BYTES = 64 * 1024
_PIECE_BYTES = 256 * 1024


class Spool:
    """Bytes that are only added to. A few never reach the disk, and a crash leaves nothing."""

    __slots__ = ("_buffer", "_file", "_written", "pacer")

    def __init__(self, content: bytes = b"", pacer: Pacer | None = None) -> None:
        self.pacer = pacer
        self._buffer: bytes | bytearray = content
        self._file: BinaryIO | None = None
        self._written = 0

    @property
    def size(self) -> int:
        return self._written + len(self._buffer)

    async def add(self, content: bytes) -> None:
        """Raises `unavailable` if the disk refuses. The content is then here, but in memory."""
        self._buffer += content
        if len(self._buffer) <= _BUFFER_BYTES:
            return
        try:
            self._file = self._file or TemporaryFile()  # noqa: SIM115 (`close` closes it)
            await asyncio.to_thread(_write, self._file, self._buffer)
        except OSError as error:
            log.error("a temporary file could not be written", reason=error.strerror)
            message = "Sabar has no room for this much data at the moment. Try again"
            raise SabarError("unavailable", message, retryable=True) from None
        self._written, self._buffer = self.size, b""

    def keep(self, content: bytes) -> None:
        """Add to what is in memory, for a caller that has the room for it."""
        if isinstance(self._buffer, bytes):
            self._buffer = bytearray(self._buffer)
        self._buffer += content

    async def add_all(self, pieces: AsyncIterable[bytes]) -> "Spooled":
        start = self.size
        async for piece in pieces:
            await self.add(piece)
        return Spooled(self, start, self.size - start)

    def read_now(self, start: int, end: int) -> bytes:
        count, rest = self._split(start, end)
        return os.pread(self._file.fileno(), count, start) + rest if self._file and count else rest

    async def read(self, start: int, end: int) -> bytes:
        count, rest = self._split(start, end)
        if not (self._file and count):
            return rest
        return await asyncio.to_thread(os.pread, self._file.fileno(), count, start) + rest

    def _split(self, start: int, end: int) -> tuple[int, bytes]:
        """Give how much of a stretch is in the file, and the rest of it."""
        if end > self.size:
            raise ValueError("the spool is closed")
        written = self._written
        rest = bytes(self._buffer[max(start - written, 0) : max(end - written, 0)])
        return max(min(end, written) - start, 0), rest

    def close(self) -> None:
        self._written, self._buffer = 0, b""
        if self._file:
            with suppress(OSError):  # It tries again to write what a full disk refused.
                self._file.close()


def _write(file: BinaryIO, content: bytes | bytearray) -> None:
    file.write(content)
    file.flush()


@dataclass(frozen=True, slots=True)
class Spooled:
    """A stretch of a spool, which can be read any number of times until that is closed."""

    spool: Spool
    start: int
    size: int

    @classmethod
    def of(cls, content: bytes) -> "Spooled":
        return cls(Spool(content), 0, len(content))

    def read_now(self) -> bytes:
        """For code that cannot await."""
        return self.spool.read_now(self.start, self.start + self.size)

    async def read(self) -> bytes:
        content = await self.spool.read(self.start, self.start + self.size)
        if self.spool.pacer:
            await self.spool.pacer.give_way(self.size)
        return content

    async def head(self) -> bytes:
        return await self.spool.read(self.start, self.start + min(self.size, _BUFFER_BYTES))

    async def pieces(self) -> AsyncGenerator[bytes]:
        end = self.start + self.size
        for at in range(self.start, end, _PIECE_BYTES):
            yield await self.spool.read(at, min(at + _PIECE_BYTES, end))
