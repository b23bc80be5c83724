"""Read the latest turns of a conversation or a memory, rereading only those that have changed."""

import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import TTLCache

from sabar.contracts.transcript import ChatMessage
from sabar.runtime.storage.database import Document, Scoped

_CACHE_BYTES = 32 * 1024 * 1024
_MESSAGE_BYTES = 1200
"""What a message takes in memory, besides its text."""
_FEW = 50
_LEAST_KEPT = 0.75


class PastTurn(NamedTuple):
    id: str
    messages: tuple[ChatMessage, ...]
    size: int
    """What it takes of the history's room."""
    is_settled: bool = True
    """It can change only with its stamp."""


@dataclass(frozen=True)
class TurnQuery:
    """The documents that hold some turns."""

    table: Scoped
    where: Document
    by: str
    """The field that orders them."""
    stamp: Sequence[str]
    """The fields of which one changes whenever a turn does."""

    def stamp_of(self, document: Document) -> Hashable:
        return document["_id"], *map(document.get, self.stamp)


def _weight(turns: dict[Hashable, PastTurn]) -> int:
    size = sum(turn.size + _MESSAGE_BYTES * (len(turn.messages) + 1) for turn in turns.values())
    return min(size + _MESSAGE_BYTES, _CACHE_BYTES // 2)


class RecentTurns:
    """A cache that is never trusted alone: the stored stamps say which turns there are."""

    def __init__(self) -> None:
        self._known: TTLCache[Hashable, dict[Hashable, PastTurn]] = TTLCache(
            _CACHE_BYTES, 600, getsizeof=_weight
        )

    async def read(
        self,
        key: Hashable,
        query: TurnQuery,
        parse: Callable[[Document], Awaitable[PastTurn]],
        limit: int,
        room: int,
    ) -> tuple[list[PastTurn], bool]:
        """Give up to `limit` turns, latest first, and whether one was left out for lack of room."""
        known, seen = self._known.get(key, {}), dict[Hashable, PastTurn]()
        turns = list[PastTurn]()
        async for listed in _stamps(query, limit, len(known) + _FEW):
            loaded: dict[str, Document | None] = {}
            for at, each in enumerate(listed):
                if (turn := known.get(stamp := query.stamp_of(each))) is None:
                    if each["_id"] not in loaded:
                        new = (e for e in listed[at : at + _FEW] if query.stamp_of(e) not in known)
                        loaded = await _load(query, [e["_id"] for e in new])
                    if (document := loaded[each["_id"]]) is None:
                        continue  # It has just been erased.
                    stamp, turn = query.stamp_of(document), await parse(document)
                if turn.is_settled:
                    seen[stamp] = turn
                if (room := room - turn.size) < 0:
                    break
                turns.append(turn)
            if room < 0:
                break
        self._known[key] = seen
        return turns, room < 0


async def _stamps(query: TurnQuery, limit: int, page: int) -> AsyncIterator[list[Document]]:
    fields, after = dict.fromkeys((query.by, *query.stamp), 1), None
    while limit > 0:
        found, more = await query.table.page(
            query.where, fields, by=query.by, after=after, limit=min(limit, page), descending=True
        )
        yield found
        if not more:
            return
        limit, after = limit - len(found), found[-1][query.by]


async def _load(query: TurnQuery, ids: list[str]) -> dict[str, Document | None]:
    found = await query.table.find(query.where | {"_id": {"$in": ids}})
    return dict.fromkeys(ids) | {document["_id"]: document for document in found}


def with_stable_start(turns: Sequence[PastTurn]) -> Sequence[PastTurn]:
    """Leave out up to a quarter more of a history that had to be cut, given latest turn first.

    Providers cache a prompt by its start, which would otherwise move at every turn. It begins at
    the turn whose id ranks first in that quarter, which every replica finds alike, turn after turn.
    """
    spare, ranks = sum(turn.size for turn in turns) * (1 - _LEAST_KEPT), {}
    for count in range(len(turns), 0, -1):
        if spare < 0 or count < len(turns) * _LEAST_KEPT:
            break
        ranks[count] = zlib.crc32(turns[count - 1].id.encode())
        spare -= turns[count - 1].size
    return turns[: min(ranks, key=ranks.__getitem__, default=0)]


def in_order(turns: Sequence[PastTurn]) -> tuple[ChatMessage, ...]:
    return tuple(message for turn in reversed(turns) for message in turn.messages)
