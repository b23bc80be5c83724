"""Large values and files, in GridFS."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, AsyncIterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from io import BytesIO
from typing import Literal

from pymongo.errors import PyMongoError

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.values import FileRef
from sabar.runtime.hosting.memory_budget import COPIES, json_weight, make_room
from sabar.runtime.hosting.outages import Outage
from sabar.runtime.hosting.pacing import Pacer
from sabar.runtime.security.decision_links import without_decision_tokens
from sabar.runtime.storage.blob_chunks import CHUNK_BYTES, Chunks, MissingChunk
from sabar.runtime.storage.database import Database, Document, stamped

INLINE_BYTES = 256 * 1024
"""Well under the 1 MiB that NATS takes, headers included."""

WEIGHED_CHARS = 32 * 1024
"""Longer JSON waits for memory before it is parsed."""

UPLOAD = "upload"
"""In place of a run, for a file that lasts as long as some run has it as an attachment."""

Packed = str | Document
"""JSON as text, since users' keys and integers need not fit BSON, or a reference to it."""

Purpose = Literal["value", "message", "file"]

_UNFINISHED = "unfinished"
"""In place of a blob's purpose, until all of it is stored."""
_CHUNKS_AT_ONCE = 8
"""For content that is whole in memory anyway."""


@dataclass(frozen=True)
class File:
    content: bytes
    name: str = ""
    content_type: str = "application/json"
    in_workspace: bool = False
    """Its workspace, and not its run, says whether it is still at hand."""
    sender: str = ""
    """Who uploaded it on a chat page, where nobody else may use it."""


@dataclass(frozen=True)
class IncomingFile:
    """A file whose content has yet to be read, once."""

    pieces: AsyncIterable[bytes]
    name: str
    content_type: str
    sender: str = ""


@dataclass(frozen=True)
class StoredFile:
    """A blob that has been found. Reading it raises `not_found` if it is deleted meanwhile."""

    about: FileRef
    _purpose: Purpose
    _chunks: Chunks

    async def pieces(self, at_once: int = 2) -> AsyncGenerator[bytes]:
        try:
            async for piece in self._chunks.read(self.about.file, self.about.size, at_once):
                yield piece
        except MissingChunk:
            raise _not_found(self.about.file, self._purpose) from None

    async def read(self) -> bytes:
        content = BytesIO()  # It gives its bytes without the copy that a join makes.
        async for piece in self.pieces(_CHUNKS_AT_ONCE):
            content.write(piece)
        return content.getvalue()


def _not_found(blob: str, purpose: Purpose) -> SabarError:
    return SabarError("not_found", f"There is no {purpose} '{blob}'")


async def _pieces(content: bytes) -> AsyncGenerator[bytes]:
    step = _CHUNKS_AT_ONCE * CHUNK_BYTES
    for at in range(0, len(content), step):
        yield content[at : at + step]


def inline_size(packed: Packed) -> int:
    """About how many bytes it adds to its document."""
    return len(packed) if isinstance(packed, str) else 0


def new_blob_id() -> str:
    return secrets.token_hex(16)


def _described(file: Document) -> FileRef:
    kind = file["metadata"]["content_type"]
    return FileRef(file=file["_id"], name=file["filename"], content_type=kind, size=file["length"])


class Blobs:
    """The store of files, and of values and messages that are too large for a document.

    All of a run's data is stored through here, so this is where decision links are blanked.
    """

    def __init__(self, database: Database) -> None:
        self._begun = database.table("blobs.files").unjournaled
        self._files = database.table("blobs.files").unscoped
        self._chunks = database.table("blobs.chunks").unscoped
        self._content = Chunks(self._chunks)
        self.pacer = Pacer()
        """Large content is worked on just after it is read or stored, so it is paced here."""

    async def prepare(self) -> None:
        await self._chunks.create_index([("files_id", 1), ("n", 1)], unique=True)
        await self._files.create_index([("metadata.purpose", 1), ("uploadDate", 1)])
        await self._files.create_index([("metadata.run", 1), ("metadata.purpose", 1)])
        uploads = {"metadata.run": UPLOAD}
        await self._files.create_index(["metadata.org", "_id"], partialFilterExpression=uploads)

    async def put(self, org: str, run: str, purpose: Purpose, file: File, blob: str = "") -> str:
        stored = await self._write(org, run, purpose, file, _pieces(file.content), blob)
        await self.pacer.give_way(stored.size)
        return stored.file

    async def put_stream(
        self,
        org: str,
        run: str,
        purpose: Purpose,
        file: IncomingFile,
        limits: Limits | None = None,
        blob: str = "",
    ) -> FileRef:
        """Store a file as it arrives. If it is too large, or its source raises, nothing is kept."""

        async def bounded() -> AsyncGenerator[bytes]:
            size = 0
            async for piece in file.pieces:
                size += len(piece)
                if limits and size > limits.max_file_bytes:
                    raise limits.exceeded("max_file_bytes", "The file")
                yield piece

        about = File(b"", file.name, file.content_type, sender=file.sender)
        return await self._write(org, run, purpose, about, bounded(), blob)

    async def _write(
        self,
        org: str,
        run: str,
        purpose: Purpose,
        file: File,
        pieces: AsyncIterable[bytes],
        blob: str,
    ) -> FileRef:
        blob = blob or new_blob_id()
        about = stamped(org, {"run": run, "purpose": purpose, "content_type": file.content_type})
        about |= {"in_workspace": True} if file.in_workspace else {}
        about |= {"sender": file.sender} if file.sender else {}
        name = without_decision_tokens(file.name.encode()).decode()
        document: Document = {"_id": blob, "filename": name, "chunkSize": CHUNK_BYTES}
        # It is named before its chunks, so that a sweep or an erasure finds what a crash leaves.
        # The journal has it by the time that it has any of them.
        unfinished = {"length": 0, "metadata": about | {"purpose": _UNFINISHED}}
        await self._begun.insert_one(document | unfinished | {"uploadDate": datetime.now(UTC)})
        try:
            size = await self._content.write(blob, pieces)
            document |= {"length": size, "metadata": about, "uploadDate": datetime.now(UTC)}
            if not (await self._files.replace_one({"_id": blob}, document)).matched_count:
                raise Outage("A blob was removed before it was whole")
        except PyMongoError:
            raise  # The write may yet arrive, so the blob keeps its name until the sweep.
        except BaseException:
            with suppress(PyMongoError):  # Then the sweep does it.
                await asyncio.shield(self._delete([blob]))
            raise
        return _described(document)

    async def open(self, org: str, blob: str, purpose: Purpose) -> StoredFile:
        """Find a blob, and read none of its content yet."""
        query = {"_id": blob, "metadata.org": org, "metadata.purpose": purpose}
        if (found := await self._files.find_one(query)) is None:
            raise _not_found(blob, purpose)
        return StoredFile(_described(found), purpose, self._content)

    async def get(self, org: str, blob: str, purpose: Purpose) -> File:
        stored = await self.open(org, blob, purpose)
        content = await stored.read()
        await self.pacer.give_way(len(content))
        return File(content, stored.about.name, stored.about.content_type)

    async def describe(self, org: str, file: str, sender: str = "") -> FileRef:
        """Give a file's name, type and size. With `sender`, only of a file that they sent."""
        query = {"_id": file, "metadata.org": org, "metadata.purpose": "file"}
        query |= {"metadata.sender": sender} if sender else {}
        if (found := await self._files.find_one(query)) is None:
            raise SabarError("not_found", f"There is no file '{file}'")
        return _described(found)

    async def files_of(self, org: str, run: str) -> list[FileRef]:
        """List the files that a run received or made, outside its workspace."""
        query: Document = {"metadata.run": run, "metadata.purpose": "file", "metadata.org": org}
        query["metadata.in_workspace"] = None
        found = self._files.find(query, sort=[("uploadDate", 1)])
        return [_described(file) async for file in found]

    async def delete(self, blob: str) -> None:
        await self._delete([blob])

    async def _delete(self, blobs: list[str]) -> None:
        # Unlike GridFS's own order, which after a crash leaves content that nothing names.
        await self._chunks.delete_many({"files_id": {"$in": blobs}})
        await self._files.delete_many({"_id": {"$in": blobs}})

    async def held_by(self, org: str, runs: Sequence[str], attached: Sequence[str]) -> list[str]:
        """List the runs' own files, and the uploads among their attachments."""
        whose = [
            {"metadata.run": {"$in": list(runs)}},
            {"metadata.run": UPLOAD, "_id": {"$in": list(attached)}},
        ]
        query = {"metadata.org": org, "metadata.purpose": "file", "$or": whose}
        return await self._files.distinct("_id", query)

    async def uploads(self, org: str, before: float, after: str, limit: int) -> list[str]:
        """List the files that were uploaded before a time, past the cursor `after`."""
        query: Document = {"metadata.run": UPLOAD, "metadata.org": org, "_id": {"$gt": after}}
        query["uploadDate"] = {"$lt": datetime.fromtimestamp(before, UTC)}
        found = self._files.find(query, {"_id": 1}, sort=[("_id", 1)], limit=limit)
        return [file["_id"] async for file in found]

    async def disown(self, org: str, files: Sequence[str]) -> None:
        """Turn files into uploads, so that they outlive the run that made them."""
        query = {"_id": {"$in": list(files)}, "metadata.org": org}
        await self._files.update_many(query, {"$set": {"metadata.run": UPLOAD}})

    async def erase(self, org: str, runs: Sequence[str], files: Sequence[str]) -> None:
        whose = [{"metadata.run": {"$in": list(runs)}}, {"_id": {"$in": list(files)}}]
        query = {"metadata.org": org, "$or": whose}
        while found := await self._files.find(query, {"_id": 1}, limit=20).to_list(None):
            await self._delete([file["_id"] for file in found])

    async def pack(self, org: str, run: str, content: bytes) -> Packed:
        """Give small JSON back as text, or store it and give a reference."""
        if len(content) <= INLINE_BYTES:
            return without_decision_tokens(content).decode()
        return {"blob": await self.put(org, run, "value", File(content))}

    async def unpack(self, org: str, packed: Packed) -> str | bytes:
        """Give back what `pack` took. In a `Reading`, wait for the memory to parse it."""
        if isinstance(packed, str):
            if len(packed) > WEIGHED_CHARS:
                await make_room(json_weight(packed.encode()))
            return packed
        stored = await self.open(org, packed["blob"], "value")
        await make_room(stored.about.size * COPIES)
        content = await stored.read()
        await make_room(json_weight(content) - stored.about.size * COPIES)
        await self.pacer.give_way(len(content))
        return content

    async def discard(self, packed: Packed) -> None:
        """Delete what `pack` stored, if it stored anything."""
        if not isinstance(packed, str):
            await self.delete(packed["blob"])

    async def drop_abandoned_messages(self) -> None:
        """Delete the messages and unfinished blobs that crashes left. A needed one is resent."""
        old = {"$lt": datetime.now(UTC) - timedelta(days=1)}
        query = {"metadata.purpose": {"$in": ["message", _UNFINISHED]}, "uploadDate": old}
        async for file in self._files.find(query, {"_id": 1}):
            await self.delete(file["_id"])
