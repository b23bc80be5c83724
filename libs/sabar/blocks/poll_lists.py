"""Make a poll's batch from the list that any read action gives."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from sabar.blocks.base import ActionBlock
from sabar.blocks.page_fields import field_at, fields_of, next_link
from sabar.blocks.triggers.events import Event
from sabar.blocks.triggers.poll import MAX_BATCH_ITEMS, Batch, PollContext
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.values import Output, as_text

_USUAL_LISTS = ("items", "rows")
_SAYS_MORE = ("more", "has_more", "hasMore", "truncated", "next", "next_page", "nextPageToken")
_MOST_PAGES = 1000
_LONGEST_HINT = 200
_NOTICES = 2
"""A batch has room for these besides its items."""
_CUT_SHORT = (
    "The list goes on beyond what the poll reads, so a new item there starts no run. "
    "Put the newest items first, or read every page"
)
_ALL_NEW = (
    "Every item in the list was new, so others may have come and gone unseen. "
    "Read more items at a time, or poll more often"
)


def list_source(block: dict[str, Json]) -> Json:
    """The settings that decide what is listed. Raising a limit that failed a poll loses nothing."""
    source = {key: block[key] for key in block.keys() - {"effect", "idempotent"}}
    if not source.get("truncate"):
        source.pop("max_rows", None)
    if isinstance(paging := source.get("paginate"), dict) and paging.get("at_limit") != "stop":
        source["paginate"] = {key: paging[key] for key in paging.keys() - {"max_pages"}}
    return _digest(source)


@dataclass(frozen=True)
class ListPoll:
    action: ActionBlock
    items: str | None
    id: Sequence[str]
    changes: bool
    context: PollContext

    async def poll(self, cursor: Json) -> Batch:
        """The cursor holds the length of the longest list so far, and a count of the gaps."""
        items, is_cut = await self._read()
        found, unreadable = self._by_id(items)
        revisions = {id_: _digest(item) for id_, item in found.items()} if self.changes else {}
        longest, gaps = cursor or (0, 0)
        # A page that is as long as ever, and shares nothing with earlier ones, has overflowed.
        is_full = is_cut or (longest > 0 and len(items) >= max(longest, 2))
        if cursor and found and is_full and not any(map(self.context.has_seen, found)):
            gaps += 1
            unreadable[f"gap-{gaps}"] = _ALL_NEW
        if cursor and is_cut:
            unreadable["next-page"] = _CUT_SHORT
        events = [Event(item, id_) for id_, item in found.items()]
        cursor = [max(longest, len(items)), gaps]
        return Batch(events, cursor, unreadable=unreadable, revisions=revisions)

    async def _read(self) -> tuple[list[Json], bool]:
        """All the items, and whether the source says that there are others."""
        action, items = _with_largest_pages(self.action), list[Json]()
        for _ in range(_MOST_PAGES):
            output = await action.run(self.context)
            items += self._list_in(output)
            if len(items) > MAX_BATCH_ITEMS - _NOTICES:
                break
            page = field_at(output.parsed, "next_page")
            if not (page and "page" in type(action).model_fields):
                return items, _says_more(output)
            action = action.model_copy(update={"page": page})
        message = "The list is too long to poll. Narrow it, for example to the latest items"
        raise SabarError("limit_exceeded", message)

    def _list_in(self, output: Output) -> list[Json]:
        value = output.parsed
        if output.status == 204:
            return []
        if name := self.items:
            if isinstance(found := field_at(value, name), list):
                return found
            message = f"The output has no list at '{name}'"
        else:
            for found in (value, *(field_at(value, each) for each in _USUAL_LISTS)):
                if isinstance(found, list):
                    return found
            message = "The output is not a list. Say in `items` where it is"
        if lists := {path: each for path, each in fields_of(value) if isinstance(each, list)}:
            name = max(lists, key=lambda path: len(lists[path]))[:_LONGEST_HINT]
            message = f"No list was found. Set `items` to where the list is, such as '{name}'"
        raise SabarError("invalid_setting", message)

    def _by_id(self, items: list[Json]) -> tuple[dict[str, Json], dict[str, str]]:
        """The items that have an id of their own, and why each of the others has none."""
        name, unreadable = ", ".join(self.id), {}
        groups: dict[str, list[Json]] = {}
        for item in items:
            if (id_ := self._id_of(item)) is None:
                unreadable[_label(item)] = f"The item has no value at '{name}'"
            else:
                groups.setdefault(id_, []).append(item)
        if items and not groups:
            message = f"No item has a value at '{name}'. Check `id`"
            plain = (path for path, each in fields_of(items[0]) if isinstance(each, str | int))
            if text := ", ".join(plain)[:_LONGEST_HINT]:
                message = (
                    f"No item has a value at '{name}'. Check `id`. The first item has '{text}'"
                )
            raise SabarError("invalid_setting", message)
        found = {}
        for id_, group in groups.items():
            if len(group) > 1:
                # Pages may overlap, so an exact copy is the same item. The order must not matter.
                distinct = {_digest(item): item for item in group}
                group[:] = (distinct[each] for each in sorted(distinct))
                group.sort(key=lambda item: not self.context.has_seen(id_, _digest(item)))
                reason = f"Several items have this '{name}', and only one starts a run"
                unreadable |= {f"{id_} ({len(group)})": reason} if len(group) > 1 else {}
            found[id_] = group[0]
        return found, unreadable

    def _id_of(self, item: Json) -> str | None:
        is_plain = not isinstance(item, dict | list)
        parts = [item] if is_plain else [field_at(item, path) for path in self.id]
        # A later part may be blank, as the date of an edit is until there is one.
        if parts[0] in (None, ""):
            return None
        return as_text(parts[0] if len(parts) == 1 else parts)


def _with_largest_pages(action: ActionBlock) -> ActionBlock:
    """Every page is read anyway, and one call sees a steadier list than several."""
    settings = type(action).model_fields
    rules = settings["limit"].metadata if {"page", "limit"} <= settings.keys() else ()
    most = next((rule.le for rule in rules if hasattr(rule, "le")), None)
    return action.model_copy(update={"limit": most}) if most else action


def _says_more(output: Output) -> bool:
    if output.paging:
        return output.paging.more
    is_linked = next_link(output.headers.get("link", "")) is not None
    return is_linked or any(field_at(output.parsed, name) for name in _SAYS_MORE)


def _digest(value: Json) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _label(item: Json) -> str:
    """Names an item that has no id, for people to recognise."""
    return f"{as_text(item)[:100]} #{_digest(item)[:8]}"
