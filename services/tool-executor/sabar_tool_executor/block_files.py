"""The files that a block reads and saves, each within its call's memory."""

from collections.abc import AsyncGenerator, AsyncIterable, Callable, Sequence
from dataclasses import dataclass

from sabar.contracts.limits import Limits
from sabar.contracts.messages import RunAction
from sabar.contracts.values import FileRef
from sabar.contracts.web import BodyPart
from sabar.runtime.connections.streams import StreamedBody
from sabar.runtime.hosting.call_memory import STREAM_BYTES
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.runs.files import CallFiles
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.blobs import Blobs, IncomingFile, StoredFile
from sabar_tool_executor.traffic import CallTraffic

_LONGEST_ESCAPE = 16
"""How many times its length a secret may take, however it is encoded."""


@dataclass(frozen=True)
class BlockFiles:
    """Implements `Files`. It refuses a file that holds the secret of a borrowed connection."""

    files: CallFiles
    blobs: Blobs
    limits: Limits
    command: RunAction
    traffic: CallTraffic
    borrowed: list[Credentials]

    async def at_hand(self) -> list[FileRef]:
        return await self.files.at_hand()

    async def read(self, file: str) -> bytes:
        stored = await self._open(file)
        await self.traffic.memory.take(stored.about.size)
        content = await retry_on_outage(stored.read)
        await self.traffic.memory.give_way(len(content))
        return content

    async def read_held(self, file: str) -> bytes:
        await self.files.check_held(file)
        return await self.read(file)

    async def save(self, name: str, content_type: str, content: bytes) -> FileRef:
        for credentials in self.borrowed:
            credentials.check_file(content)
            name, content_type = credentials.scrub(name), credentials.scrub(content_type)
        return await self.files.save(name, content_type, content)

    async def save_stream(
        self,
        name: str,
        content_type: str,
        pieces: Callable[[], AsyncIterable[bytes]],
        source: Credentials | None,
    ) -> FileRef:
        """Store a download that is on disk. The time is Sabar's own, so the call's clock stops."""
        suspects = [*self.borrowed, *filter(None, [source])]
        for credentials in suspects:
            name, content_type = credentials.scrub(name), credentials.scrub(content_type)

        async def store() -> FileRef:
            file = IncomingFile(_without_secrets(pieces(), suspects), name, content_type)
            org, run = self.command.org, self.command.first_run
            return await self.blobs.put_stream(org, run, "file", file, self.limits)

        await self.traffic.memory.reserve(STREAM_BYTES)
        with self.traffic.held_back():
            return await retry_on_outage(store)

    async def streamed(self, parts: Sequence[BodyPart]) -> StreamedBody:
        """Give a request's body that reads its files as it is sent."""
        opened: list[bytes | StoredFile] = []
        for part in parts:
            if isinstance(part, FileRef):
                await self.files.check_held(part.file)
            opened.append(await self._open(part.file) if isinstance(part, FileRef) else part)
        size = sum(each.about.size for each in opened if isinstance(each, StoredFile))
        if size > self.limits.max_file_bytes:
            raise self.limits.exceeded("max_file_bytes", "With its files, the request")
        await self.traffic.memory.reserve(STREAM_BYTES)

        async def pieces() -> AsyncGenerator[bytes]:
            for each in opened:
                if isinstance(each, bytes):
                    yield each
                else:
                    async for piece in _despite_outages(each):
                        yield piece

        return StreamedBody(size + sum(len(e) for e in opened if isinstance(e, bytes)), pieces)

    async def _open(self, file: str) -> StoredFile:
        return await retry_on_outage(lambda: self.blobs.open(self.command.org, file, "file"))


async def _without_secrets(
    pieces: AsyncIterable[bytes], suspects: Sequence[Credentials]
) -> AsyncGenerator[bytes]:
    lengths = (len(secret) for each in suspects for secret in each.scrubber.secrets)
    reach, tail = max(lengths, default=0) * _LONGEST_ESCAPE, b""
    async for piece in pieces:
        if reach:
            window = tail + piece
            for credentials in suspects:
                credentials.check_file(window)
            tail = window[-reach:]
        yield piece


async def _despite_outages(file: StoredFile) -> AsyncGenerator[bytes]:
    """Read on where an outage of MongoDB stopped, so that it does not cut a request short."""
    source, given = None, 0

    async def following() -> bytes:
        nonlocal source
        reading, source, skip = source or file.pieces(), None, 0 if source else given
        while (piece := await anext(reading, b"")) and skip >= len(piece):
            skip -= len(piece)
        source = reading
        return piece[skip:]

    while piece := await retry_on_outage(following):
        given += len(piece)
        yield piece
