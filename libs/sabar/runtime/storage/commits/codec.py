"""Turn a commit's facts into the content that is stored, and read them out of it."""

from collections.abc import AsyncIterator, Sequence
from functools import partial

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from sabar.contracts import facts as f
from sabar.contracts.base import Json
from sabar.contracts.effort import expect
from sabar.contracts.failures import as_too_new
from sabar.engine.machine.records import Struct, replace
from sabar.engine.machine.sizes import rough_size
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting.heavy_work import computed
from sabar.runtime.hosting.memory_budget import json_weight, make_room
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.pacing import Stretches
from sabar.runtime.storage.blobs import INLINE_BYTES, WEIGHED_CHARS, Blobs, Packed
from sabar.runtime.storage.commits.json_items import objects_in
from sabar.runtime.storage.commits.nodes import SHARED, Builder, Kept, KeptValues
from sabar.runtime.storage.commits.pages import PAGE_BYTES, seq_of
from sabar.runtime.storage.commits.sharing import Described, describe
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.first_release import FirstRelease
from sabar.runtime.storage.histories.store import HISTORIES, Histories, stored_bytes, whole_bytes
from sabar.runtime.storage.shared_values import SharedValues

_FACT: TypeAdapter[f.Fact] = TypeAdapter(f.Fact)
_FACTS = TypeAdapter(list[f.Fact])
_PLAIN_LOG_BYTES = 2 * 1024 * 1024
"""Sharing costs CPU, so the small commits of a short log are stored as they are."""
_SMALL_FACT = 1024
_LONG_MICROSECONDS = 10_000
_OBJECT_OVERHEAD = 4
"""About how much more memory facts take than their JSON."""
_HELD = (f.RunStarted, f.StepEnded, f.RepetitionBegan, f.CallSent, f.ToolReturned)
"""The facts whose large values stay in a state."""


class Commit(Struct, frozen=True):
    """A commit or, if its facts would take much memory, one of several pieces with its `seq`."""

    seq: int
    facts: list[f.Fact]
    size: int
    """The bytes that it takes in the database."""
    weight: int
    """The most memory that it may add to a state, roughly."""
    kept: KeptValues
    """The values that later commits may refer to."""
    is_last_piece: bool = True


class Encoded(Struct, frozen=True):
    content: bytes
    size: int
    weight: int
    kept: KeptValues
    shared: list[f.Fact] | None = None
    """If it shares values: the same facts, with one copy in memory of each repeated value."""
    has_histories: bool = False


def plain_content(facts: Sequence[f.Fact]) -> bytes:
    return _FACTS.dump_json(list(facts))


class Codec:
    def __init__(
        self, blobs: Blobs, values: SharedValues, histories: Histories, first: FirstRelease
    ) -> None:
        self._blobs = blobs
        self._values = values
        self._histories = histories
        self._first_release = first

    async def encode(
        self, state: RunState, facts: Sequence[f.Fact], kept: KeptValues, log_size: int
    ) -> Encoded:
        """Encode the facts that led to a state, with references in place of long histories."""
        left, references = facts, list[Document]()
        if not self._first_release.may_be_running:
            left, references = await self._histories.take_out(state, facts)
        encoded = await self._encode(state.org, state.run, left, kept, log_size)
        if not references:
            return encoded
        first = to_json({"kind": HISTORIES, "references": references})
        cut = {each["fact"] for each in references}
        shared = [facts[at] if at in cut else each for at, each in enumerate(encoded.shared or ())]
        return replace(
            encoded,
            content=b"[%s,%s" % (first, encoded.content[1:]),
            size=encoded.size + len(first) + 1 + stored_bytes(references),
            weight=encoded.weight + _OBJECT_OVERHEAD * whole_bytes(references),
            shared=shared,
            has_histories=True,
        )

    async def _encode(
        self, org: str, run: str, facts: Sequence[f.Fact], kept: KeptValues, log_size: int
    ) -> Encoded:
        content = _if_small(facts, INLINE_BYTES if log_size < _PLAIN_LOG_BYTES else _SMALL_FACT)
        if content is None and self._first_release.may_be_running:
            content = plain_content(facts)
        if content is not None:
            return Encoded(content, len(content), _OBJECT_OVERHEAD * len(content), kept)
        described, shared, kept, built = await computed(org, partial(_share, facts, kept))
        stored = 0
        for each in described:
            for _, value in each.stored:
                id_ = await retry_on_outage(partial(self._values.hold, org, run, value))
                each.document.setdefault("stored", []).append(id_)
                stored += len(value)
        content = to_json([each.document for each in described], inf_nan_mode="null")
        weight = _OBJECT_OVERHEAD * (len(content) + built)
        return Encoded(content, len(content) + stored, weight, kept, shared)

    def decode_plain(self, document: Document, kept: KeptValues) -> Commit | None:
        """Read a small commit that shares nothing, as most are. None for any other."""
        content = document["facts"]
        if not isinstance(content, str) or document.get(SHARED):
            return None
        try:
            facts = _FACTS.validate_json(content)
        except ValidationError as error:
            raise as_too_new(error) or error from None
        return Commit(seq_of(document), facts, len(content), _OBJECT_OVERHEAD * len(content), kept)

    async def decode(self, document: Document, kept: KeptValues) -> AsyncIterator[Commit]:
        """Read any commit, a fact at a time: the first release wrote some of 100 MB and more."""
        org, seq, now_kept = document["org"], seq_of(document), dict(kept)
        facts: list[f.Fact] = []
        size = built = at = 0
        histories, stretches = self._histories.reader(org, ()), Stretches()
        async for item, length in objects_in(self._chunks(org, document["facts"])):
            if facts and built > PAGE_BYTES:
                yield Commit(seq, facts, size, _OBJECT_OVERHEAD * built, kept, is_last_piece=False)
                facts, size, built = [], 0, 0
            size, built = size + length, built + length
            if item.get("kind") == HISTORIES:
                histories = self._histories.reader(org, references := item["references"])
                size, built = size + stored_bytes(references), built + whole_bytes(references)
                continue
            if item.get("kind") == SHARED:
                contents = [await self._values.read(org, id_) for id_ in item.get("stored", ())]
                await self._blobs.pacer.give_way(sum(map(len, contents)))
                builder = Builder(now_kept, [from_json(content) for content in contents])
                item = builder.fact(item)
                size, built = size + sum(map(len, contents)), built + builder.built
            facts.append(await histories.put_back(at, _fact_of(item)))
            at += 1
            await stretches.give_way()
        yield Commit(seq, facts, size + 1, _OBJECT_OVERHEAD * built, now_kept)

    async def _chunks(self, org: str, packed: Packed) -> AsyncIterator[bytes]:
        if isinstance(packed, str):
            content = packed.encode()
            if len(content) > WEIGHED_CHARS:
                await make_room(json_weight(content))
            yield content
            return
        async for piece in (await self._blobs.open(org, packed["blob"], "value")).pieces(4):
            await make_room(json_weight(piece))
            yield piece


def _if_small(facts: Sequence[f.Fact], largest: int) -> bytes | None:
    """Give their JSON unless it is large. One by one, as twenty may each repeat a large value."""
    each_json, room = [], INLINE_BYTES
    for fact in facts:
        if _holds_much(fact):
            return None
        each_json.append(_FACT.serializer.to_json(fact))
        room -= len(each_json[-1]) + 1
        if room < 1 or len(each_json[-1]) > largest:
            return None
    return b"[%s]" % b",".join(each_json)


def _holds_much(fact: f.Fact) -> bool:
    """Tell the usual large facts without writing them, which would hold the loop."""
    match fact.kind:
        case "run_started":
            return rough_size(fact.origin.event, INLINE_BYTES) >= INLINE_BYTES
        case "step_ended" | "tool_returned" if fact.output:
            return len(fact.output.raw) > INLINE_BYTES
        case "model_replied":
            return len(fact.reply.message.text) > INLINE_BYTES
        case _:
            return False


def _share(
    facts: Sequence[f.Fact], kept: KeptValues
) -> tuple[list[Described], list[f.Fact], KeptValues, int]:
    """Describe facts and build them again, so that the writer keeps just what a reader will."""
    expect(_LONG_MICROSECONDS if any(map(_holds_much, facts)) else 0)
    described, rebuilt, built = [], [], 0
    now_kept: dict[int, Kept] = dict(kept)
    for fact in facts:
        each, by_last_use = describe(fact, now_kept)
        described.append(each)
        if each.document["kind"] != SHARED:
            rebuilt.append(fact)
            continue
        builder = Builder(now_kept, [value for value, _ in each.stored])
        expect()
        value = builder.fact(each.document)
        rebuilt.append(_fact_of(value) if isinstance(fact, _HELD) else fact)
        now_kept = {number: now_kept[number] for number in by_last_use}
        built += builder.built
    return described, rebuilt, now_kept, built


def _fact_of(value: Json) -> f.Fact:
    try:
        return _FACT.validate_python(value)
    except ValidationError as error:
        raise as_too_new(error) or error from None
