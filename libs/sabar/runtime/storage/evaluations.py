"""Evaluations, each with its own copy of the rows that it runs on.

One that has not ended has a `check_at`, and each of its rows that has not ended is `open`.
"""

import hashlib
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pydantic_core import from_json, to_json
from pymongo import IndexModel

from sabar.contracts.evaluations import EvaluatedRow, Evaluation, RowStatus, Scorecard, Totals
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.runs import RunError
from sabar.contracts.tables import Row
from sabar.runtime.storage.database import Database, Document, stamped
from sabar.runtime.storage.summaries import new_run_id
from sabar.runtime.storage.tombstones import before_generation, since_generation

HIDDEN = "hidden"
"""The status of one that is still being stored, or is being deleted."""
CELL_HASH_CHARS = 16

_LONGEST_PREPARATION = 3600
_SHOWN = {"status": {"$ne": HIDDEN}}
_NOT_STALLED = {"stalled": "", "stalled_at": ""}
_TEXTS: dict[str, object] = {"outputs": True, "answer": True, "error": True, "unwritten": True}


@dataclass(frozen=True, slots=True)
class RowFigures:
    """An evaluated row's status and scores, without its texts."""

    index: int
    id: str
    """In the table."""
    status: RowStatus
    marks: str
    """For each of the evaluation's columns, `CELL_HASH_CHARS` characters of its cell's hash."""
    card: Scorecard


def row_run_id(evaluation: str, index: int) -> str:
    """Give the id of a row's run. It is the same on every try, so that a row has one run."""
    return new_run_id(evaluation, str(index))


def _id(evaluation: str, index: int) -> str:
    return f"{evaluation}/{index:07d}"


def _rows_of(evaluation: str, first: int = 0) -> Document:
    return {"_id": {"$gte": _id(evaluation, first), "$lt": f"{evaluation}/~"}}


class Evaluations:
    """The store of evaluations and their rows."""

    def __init__(self, database: Database) -> None:
        self.table = database.table("evaluations")
        self._rows = database.table("evaluation_rows")

    async def prepare(self) -> None:
        await self.table.unscoped.create_indexes(
            [
                IndexModel(["org", "_id"]),
                IndexModel(["org", "workflow", "_id"]),
                IndexModel(["check_at"], sparse=True),
            ]
        )
        still_open = {"open": {"$gt": ""}}
        await self._rows.unscoped.create_index(["open", "_id"], partialFilterExpression=still_open)

    async def reserve(self, org: str, id_: str) -> None:
        """Store a hidden evaluation. If a crash keeps it from beginning, its rows are dropped."""
        due = time.time() + _LONGEST_PREPARATION
        await self.table.of(org).insert({"_id": id_, "status": HIDDEN, "check_at": due})

    async def add_rows(
        self, org: str, id_: str, first: int, rows: Sequence[Row], columns: Sequence[str]
    ) -> None:
        documents = (
            {
                "_id": _id(id_, index),
                "index": index,
                "row": row.id,
                "cells": to_json(row.cells).decode(),
                "marks": "".join(_cell_hash(row.cells.get(column)) for column in columns),
                "status": "queued",
                "open": id_,
            }
            for index, row in enumerate(rows, first)
        )
        await self._rows.insert_each([stamped(org, each) for each in documents])

    async def begin(self, org: str, evaluation: Evaluation, definition: str) -> None:
        """Make a reserved evaluation visible, and due for an orchestrator."""
        fields = evaluation.model_dump(mode="json", exclude={"id", "outcome"})
        fields |= {"definition": definition, "check_at": time.time()}
        await self.table.of(org).update({"_id": evaluation.id}, {"$set": fields})

    async def stored(self, org: str, id_: str) -> Document:
        if document := await self.table.of(org).get({"_id": id_} | _SHOWN):
            return document
        raise SabarError("not_found", f"There is no evaluation '{id_}'")

    async def get(self, org: str, id_: str) -> Evaluation:
        return evaluation_of(await self.stored(org, id_))

    async def page(
        self, org: str, workflow: str | None, after: str | None, limit: int
    ) -> Page[Evaluation]:
        query = _SHOWN | ({"workflow": workflow} if workflow else {})
        found, cursor = await self.table.of(org).page(
            query, None, by="_id", after=after, limit=limit, descending=True
        )
        return Page(items=[evaluation_of(each) for each in found], next=cursor)

    async def rows_at(
        self, org: str, evaluation: Evaluation, places: Sequence[int]
    ) -> list[EvaluatedRow]:
        ids = [_id(evaluation.id, index) for index in places]
        found = {each["_id"]: each for each in await self._rows.of(org).find({"_id": {"$in": ids}})}
        return [row_of(found[each], evaluation) for each in ids if each in found]

    async def figures(self, org: str, id_: str) -> list[RowFigures]:
        fields = dict.fromkeys(("index", "row", "status", "marks", "figures"), 1)
        return [
            RowFigures(
                each["index"],
                each["row"],
                each["status"],
                each["marks"],
                Scorecard.model_validate_json(each.get("figures", "{}")),
            )
            for each in await self._rows.of(org).find(_rows_of(id_), fields, sort=[("_id", 1)])
        ]

    async def first_open(self, org: str, evaluation: Evaluation, limit: int) -> list[EvaluatedRow]:
        """List the first rows that have not ended."""
        query = {"open": {"$eq": evaluation.id, "$gt": ""}}
        found = await self._rows.of(org).find(query, sort=[("_id", 1)], limit=limit)
        return [row_of(each, evaluation) for each in found]

    async def mark_running(self, org: str, id_: str, places: Sequence[int]) -> None:
        query = {"_id": {"$in": [_id(id_, index) for index in places]}, "status": "queued"}
        await self._rows.of(org).update_all(query, {"$set": {"status": "running", "began": True}})

    async def close_row(
        self, org: str, id_: str, index: int, status: RowStatus, card: Scorecard
    ) -> None:
        """Store a row's outcome. Only the first to close a row counts."""
        query = {"_id": _id(id_, index), "open": id_}
        await self._rows.of(org).update_all(query, _closing(status, card))

    async def close_queued(self, org: str, id_: str, status: RowStatus, card: Scorecard) -> None:
        """Give one outcome to all the rows that have not begun."""
        query = _rows_of(id_) | {"status": "queued"}
        await self._rows.of(org).update_all(query, _closing(status, card))

    async def ask_to_cancel(self, org: str, id_: str) -> None:
        query = {"_id": id_, "status": "running"}
        await self.table.of(org).update(query, {"$set": {"status": "cancelling"}})

    async def count_running(self, org: str, workflow: str, since: int) -> int:
        """Count the running evaluations of a workflow's generations from `since` on."""
        query = {"workflow": workflow, "status": "running"} | since_generation(since)
        return await self.table.of(org).count(query)

    async def cancel_generations(self, org: str, workflow: str, before: int) -> None:
        """Ask to cancel the evaluations of a workflow's generations `before` this one."""
        query = {"workflow": workflow, "status": "running"} | before_generation(before)
        await self.table.of(org).update_all(query, {"$set": {"status": "cancelling"}})

    async def claim(self, seconds: float, avoid: Collection[str] = ()) -> Document | None:
        """Lease an evaluation that is due, which other replicas then leave alone for this long."""
        now = time.time()
        return await self.table.unjournaled.find_one_and_update(
            {"check_at": {"$lte": now}, "_id": {"$nin": list(avoid)}},
            {"$set": {"check_at": now + seconds}},
        )

    async def renew(self, id_: str, seconds: float, done: int) -> Document | None:
        """Extend a lease and store progress. Gives the evaluation, unless it has ended."""
        change = {
            "$set": {"check_at": time.time() + seconds},
            "$max": {"done": done},
            "$unset": _NOT_STALLED,
        }
        query = {"_id": id_, "check_at": {"$exists": True}}
        return await self.table.unjournaled.find_one_and_update(query, change, return_document=True)

    async def leave(self, id_: str, reason: RunError) -> Document | None:
        """Give up a lease, and store why. `stalled_at` stays until a replica renews a lease."""
        now = time.time()
        change = {
            "$set": {"check_at": now, "stalled": reason.model_dump(mode="json")},
            "$min": {"stalled_at": now},
        }
        query = {"_id": id_, "check_at": {"$exists": True}, **_SHOWN}
        return await self.table.unjournaled.find_one_and_update(query, change, return_document=True)

    async def end(self, org: str, id_: str, totals: Totals, *, cancelled: bool) -> None:
        fields = {
            "status": "cancelled" if cancelled else "finished",
            "done": totals.succeeded + totals.failed,
            "totals": totals.model_dump(mode="json"),
            "ended_at": time.time(),
        }
        query = {"_id": id_, "status": {"$in": ["running", "cancelling"]}}
        change = {"$set": fields, "$unset": {"check_at": ""} | _NOT_STALLED}
        await self.table.of(org).update(query, change)

    async def delete(self, org: str, id_: str) -> None:
        """Delete an evaluation and its rows. After a crash, an orchestrator finishes this."""
        hidden = {"status": HIDDEN, "check_at": time.time() + 60}
        await self.table.of(org).update({"_id": id_}, {"$set": hidden})
        await self._rows.of(org).delete(_rows_of(id_))
        await self.table.of(org).delete({"_id": id_})


def _closing(status: RowStatus, card: Scorecard) -> Document:
    reasons = {"scores": {"__all__": {"reason"}}}
    figures = card.model_dump_json(exclude=_TEXTS | reasons)  # type: ignore[arg-type]
    fields = {"status": status, "card": card.model_dump_json(), "figures": figures}
    return {"$set": fields, "$unset": {"open": ""}}


def evaluation_of(document: Document) -> Evaluation:
    totals = document.get("totals")
    return Evaluation.model_validate(
        document | {"id": document["_id"], "totals": totals and _with_failed_rows(totals)}
    )


def _with_failed_rows(totals: Document) -> Document:
    """Add each metric's failed rows to older totals, taking as many as have no score."""
    ran, failed = totals["succeeded"] + totals["failed"], totals["failed"]
    metrics = [
        {"failed": max(0, min(failed, ran - metric["scored"] - metric["missing"]))} | metric
        for metric in totals["metrics"]
    ]
    return totals | {"metrics": metrics}


def row_of(document: Document, evaluation: Evaluation) -> EvaluatedRow:
    index, cells, columns = document["index"], from_json(document["cells"]), {*evaluation.columns}
    return EvaluatedRow(
        **from_json(document.get("card", "{}")),
        index=index,
        row=document["row"],
        cells={column: cell for column, cell in cells.items() if column in columns},
        overwritten={column: cell for column, cell in cells.items() if column not in columns},
        status=document["status"],
        run=row_run_id(evaluation.id, index) if document.get("began") else None,
    )


def _cell_hash(cell: object) -> str:
    return hashlib.blake2b(to_json(cell), digest_size=CELL_HASH_CHARS // 2).hexdigest()


BLANK_CELL_HASH = _cell_hash(None)
"""The mark of a blank cell."""
