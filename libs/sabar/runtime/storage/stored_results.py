"""A write's result, as its claim holds it. A large output is the copy that the run's log uses."""

from contextlib import suppress
from functools import partial

from pydantic_core import from_json, to_json

from sabar.contracts.messages import CallFinished
from sabar.contracts.values import Output
from sabar.runtime.hosting.heavy_work import in_thread
from sabar.runtime.security.decision_links import without_decision_tokens
from sabar.runtime.storage.blobs import INLINE_BYTES, Blobs
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.first_release import FirstRelease
from sabar.runtime.storage.shared_values import SharedValues


class StoredResults:
    def __init__(self, blobs: Blobs, values: SharedValues, first_release: FirstRelease) -> None:
        self._blobs = blobs
        self._values = values
        self._first_release = first_release

    async def store(self, result: CallFinished) -> Document:
        """Give the claim's fields."""
        org, run, output, fields = result.org, result.run, result.output, Document()
        if output and len(output.raw) > INLINE_BYTES and not self._first_release.may_be_running:
            raw, parses = await in_thread(org, partial(_text_of, output))
            fields = {"raw": await self._values.hold(org, run, raw), "parses": parses}
            rest = output.model_copy(
                update={"raw": "", "parsed": None if parses else output.parsed}
            )
            result = result.model_copy(update={"output": rest})
        content = result.model_dump_json().encode()
        return fields | {"result": await self._blobs.pack(org, run, content)}

    async def discard(self, fields: Document) -> None:
        await self._blobs.discard(fields["result"])

    async def read(self, org: str, claim: Document) -> CallFinished:
        result = CallFinished.model_validate_json(await self._blobs.unpack(org, claim["result"]))
        if "raw" not in claim or result.output is None:
            return result
        raw = from_json(await self._values.read(org, claim["raw"]))
        whole = {"raw": raw} | ({"parsed": from_json(raw)} if claim["parses"] else {})
        return result.model_copy(update={"output": result.output.model_copy(update=whole)})


def _text_of(output: Output) -> tuple[bytes, bool]:
    """The output's text as JSON, and whether `parsed` can be read from it again."""
    raw = without_decision_tokens(to_json(output.raw))
    with suppress(ValueError):
        return raw, to_json(from_json(from_json(raw))) == to_json(output.parsed)
    return raw, False
