"""Read the items of a JSON list one by one, in memory that the largest of them decides."""

import codecs
import json
from collections.abc import AsyncIterator

from sabar.contracts.base import Json

_decode = json.JSONDecoder().raw_decode


async def objects_in(chunks: AsyncIterator[bytes]) -> AsyncIterator[tuple[Json, int]]:
    """Yield each object of a compact JSON list, with the length of its text."""
    text, waiting = "", list[str]()
    wanted = 0
    async for piece, is_last in _texts(chunks):
        waiting.append(piece)
        wanted -= len(piece)
        if wanted > 0 and not is_last:
            continue
        text, waiting, at = "".join((text, *waiting)), [], 0
        while at + 2 < len(text):  # It is on the bracket or the comma before an object.
            try:
                item, end = _decode(text, at + 1)
            except json.JSONDecodeError:
                if is_last:
                    raise
                break
            yield item, end - at
            at = end
        text = text[at:]
        wanted = len(text)  # Doubling keeps the failed tries linear in all.


async def _texts(chunks: AsyncIterator[bytes]) -> AsyncIterator[tuple[str, bool]]:
    utf8 = codecs.getincrementaldecoder("utf-8")()
    async for chunk in chunks:
        yield utf8.decode(chunk), False
    yield utf8.decode(b"", final=True), True
