"""Poll a tab for new or changed rows. A row is known by its key or its values, never its place."""

import asyncio
import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic_core import to_json

from sabar.integrations.google.sheets import records
from sabar.integrations.google.sheets.header import Row
from sabar.integrations.google.sheets.tab import Place, Tab, at
from sabar.sdk import MAX_BATCH_ITEMS, Batch, Event, Json, PollContext, SabarError, as_text

Rows = list[tuple[int, Row]]
_MOST_MATCHED = 200
"""Rows with one key. Each is compared with every other."""


@dataclass(frozen=True)
class _Record:
    key: str | None
    """Empty if the poll has no key, and None if this row's is blank."""
    digest: str
    body: dict[str, Json]


async def poll(
    place: Place,
    key: Sequence[str],
    where: Mapping[str, Json],
    cursor: Json,
    context: PollContext,
    *,
    changes: bool,
) -> Batch:
    """The cursor has the tab's id, its columns' labels, its rows' digest and a count of losses."""
    tab = await Tab.open(place)
    before = cursor or {"columns": {}, "losses": 0}
    if not tab.header.names:
        return Batch(cursor=before | {"tab": tab.id})
    labels = _labels(tab.header.names, before["columns"])
    rows = await _rows(tab, where)
    found = await asyncio.to_thread(_records, tab, rows, key, labels)
    batch = await asyncio.to_thread(_batch, found, context, changes)
    state = hashlib.sha256("".join(each.digest for each in found).encode()).hexdigest()
    if state != before.get("state") and rows and rows[-1][0] >= len(tab.top):
        # It took several requests. A sort between two of them would show some rows twice.
        again = await _rows(await Tab.open(place), where)
        if again[: len(rows)] != rows:
            raise records.moved()
    losses = before["losses"]
    if changes and (lost := set(before["columns"].values()) - set(labels.values())):
        # Every row's digest has changed, which says nothing of the row.
        losses, name = losses + 1, min(lost)
        reason = f"The column '{name}' was removed, so rows edited at that moment started no run"
        quiet = {id_ for id_ in batch.revisions if not key or context.has_seen(id_)}
        batch = replace(
            batch, quiet=quiet, unreadable={**batch.unreadable, f"column-{losses}": reason}
        )
    cursor = {"tab": tab.id, "columns": labels, "state": state, "losses": losses}
    return replace(batch, cursor=cursor, whole=not key)


def _labels(names: Sequence[str], before: Mapping[str, str]) -> dict[str, str]:
    """By column, the name under which it was first seen, so that renaming it changes no row."""
    labels = {name: before.get(name, name) for name in names if not name.startswith("(")}
    if len(labels) == len(before):
        for name, (old, label) in zip(list(labels), before.items(), strict=True):
            if name not in before and old not in labels:
                labels[name] = label
    return labels


async def _rows(tab: Tab, where: Mapping[str, Json]) -> Rows:
    values = records.by_column(tab, where)
    wanted, found = records.wanted_keys(tab, values), Rows()
    async for window in tab.scan():
        found += [
            (index, row)
            for index, row in window
            if records.is_record(row) and records.row_keys(row, values) & wanted
        ]
        if len(found) >= MAX_BATCH_ITEMS:
            message = "The tab has too many rows to poll. Move old ones to another tab"
            raise SabarError("limit_exceeded", message)
    return found


def _records(tab: Tab, rows: Rows, key: Sequence[str], labels: Mapping[str, str]) -> list[_Record]:
    columns, found = [tab.column(name) for name in key], []
    for index, row in rows:
        # A formula such as NOW() changes by itself, so it counts only in a row of formulas.
        own = [(n, cell) for n, cell in enumerate(row) if cell.is_entered]
        own = own or [(n, cell) for n, cell in enumerate(row) if cell.value != ""]
        # A column with no title has only its letter, which an inserted column changes.
        cells = sorted((labels.get(tab.header.name(n), ""), as_text(c.value)) for n, c in own)
        parts = [as_text(at(row, column).value).strip() for column in columns]
        name = None if parts and not any(parts) else "\x1f".join(parts)
        body = {"row": index + 1, "values": records.values_of(tab, row)}
        found.append(_Record(name, hashlib.sha256(to_json(cells)).hexdigest()[:24], body))
    return found


def _batch(found: list[_Record], context: PollContext, changes: bool) -> Batch:
    groups, unreadable = defaultdict[str, list[_Record]](list), {}
    for record in found:
        if record.key is None:
            row = record.body["row"]
            unreadable[record.digest] = f"Row {row} starts no run until its key is filled in"
        else:
            groups[record.key].append(record)
    named = [pair for key, group in groups.items() for pair in _named(key, group, context)]
    named.sort(key=lambda pair: pair[1].body["row"])
    events = [Event(record.body, id_) for id_, record in named]
    revisions = {id_: record.digest for id_, record in named}
    return Batch(events, unreadable=unreadable, revisions=revisions, edits=changes)


def _named(key: str, group: list[_Record], context: PollContext) -> list[tuple[str, _Record]]:
    """Give an id to each of the rows that share a key, whatever their order."""
    if not key:
        copies, named = Counter[str](), []
        for record in group:
            copies[record.digest] += 1
            named.append((_numbered(record.digest, copies[record.digest]), record))
        return named
    # Each unchanged row keeps its id. The others take the ids that are left, as edits or as new.
    ids = [_numbered(key, number) for number in range(1, len(group) + 1)]
    while len(ids) < _MOST_MATCHED and context.has_seen(extra := _numbered(key, len(ids) + 1)):
        ids.append(extra)
    if len(group) > _MOST_MATCHED:
        message = f"Over {_MOST_MATCHED} rows have the key '{key[:100]}'. Choose another `key`"
        raise SabarError("invalid_setting", message)
    named, others = [], []
    for record in group:
        if own := next((id_ for id_ in ids if context.has_seen(id_, record.digest)), None):
            ids.remove(own)
            named.append((own, record))
        else:
            others.append(record)
    return [*named, *zip(ids, others, strict=False)]


def _numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name}\x1e{number}"
