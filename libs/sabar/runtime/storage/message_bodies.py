"""The bodies of large messages. Each is a blob, less the values that its run has stored already."""

import asyncio

from pydantic_core import from_json, to_json

from sabar.contracts.failures import TooNew
from sabar.runtime.security.decision_links import without_decision_tokens
from sabar.runtime.storage.blobs import Blobs, File
from sabar.runtime.storage.first_release import FirstRelease
from sabar.runtime.storage.shared_values import SharedValues

_WHOLE = "application/json"
_ABRIDGED = "application/vnd.sabar.abridged+json"
"""A list of the body's own texts, with the id of a shared value between each two."""


class MessageBodies:
    def __init__(self, blobs: Blobs, values: SharedValues, first_release: FirstRelease) -> None:
        self._blobs = blobs
        self._values = values
        self._first_release = first_release

    async def put(self, org: str, run: str, body: bytes) -> str:
        file = File(body, content_type=_WHOLE)
        if not self._first_release.may_be_running:
            file = await self._abridged(org, run, body) or file
        return await self._blobs.put(org, run, "message", file)

    async def _abridged(self, org: str, run: str, body: bytes) -> File | None:
        if not (found := await self._values.found_in(org, run, body)):
            return None
        # A token may lie across the edge of a value, where no piece would show it.
        if await asyncio.to_thread(without_decision_tokens, body) != body:
            return None
        pieces, done = list[str](), 0
        for each in found:
            pieces += (body[done : each.start].decode(), each.value)
            done = each.end
        return File(to_json([*pieces, body[done:].decode()]), content_type=_ABRIDGED)

    async def get(self, org: str, blob: str) -> bytes:
        """Raises `not_found` if the message was acknowledged, or its run erased."""
        file = await self._blobs.get(org, blob, "message")
        if file.content_type == _WHOLE:
            return file.content
        if file.content_type != _ABRIDGED:
            raise TooNew.in_field("content_type")
        pieces = from_json(file.content)
        values = {id_: memoryview(await self._values.read(org, id_)) for id_ in set(pieces[1::2])}
        return b"".join(
            values[piece][1:-1] if at % 2 else piece.encode() for at, piece in enumerate(pieces)
        )

    async def delete(self, blob: str) -> None:
        await self._blobs.delete(blob)
