"""One document for each organisation with alert rules: when they are due, and what they noted."""

import math
import secrets
import time
from contextlib import suppress

from pydantic import BaseModel, Field
from pymongo import ReturnDocument
from pymongo.errors import DuplicateKeyError

from sabar.runtime.storage.cache import Cache
from sabar.runtime.storage.database import Database


class Spent(BaseModel):
    """What the runs of a period have used."""

    start: int
    read_at: float
    cost: float
    tokens: int
    unpriced: int
    """The runs that used a model with no price, which `cost` leaves out."""


class Notes(BaseModel):
    """What one check leaves for the next."""

    times: dict[str, float] = Field(default_factory=dict)
    """When a workflow was last seen to run, or to succeed."""
    spent: dict[str, Spent] = Field(default_factory=dict)
    """By `spent_key`."""


def spent_key(workflow: str | None, period: str) -> str:
    return f"{workflow or ''}/{period}"


class Check(BaseModel):
    """A replica's lease on an organisation's rules."""

    org: str
    check_at: float
    notes: Notes


class AlertChecks:
    def __init__(self, database: Database) -> None:
        self._table = database.table("alert_checks")
        self._marks = Cache(self._load_mark)

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("check_at", sparse=True)

    async def ask(self, org: str) -> None:
        """Have an organisation's rules checked now or, if that is under way, again after it."""
        change = {
            "$set": {"asked": True},
            "$setOnInsert": {"mark": secrets.token_hex(6)},
        }
        table = self._table.of(org)
        with suppress(DuplicateKeyError):  # Someone else asked this very moment.
            await table.update({"_id": org}, change, upsert=True)
        await table.update({"_id": org, "leased": {"$ne": True}}, {"$set": {"check_at": 0}})

    async def lease_due(self, seconds: float) -> Check | None:
        """Take the organisation that has waited longest. It is due again after a crash."""
        now = time.time()
        taken = await self._table.unjournaled.find_one_and_update(
            {"check_at": {"$lte": now}},
            {"$set": {"check_at": now + seconds, "leased": True, "asked": False}},
            sort=[("check_at", 1)],
            return_document=ReturnDocument.AFTER,
        )
        if taken is None:
            return None
        notes = Notes.model_validate_json(taken.get("notes", "{}"))
        return Check(org=taken["org"], check_at=taken["check_at"], notes=notes)

    async def release(self, check: Check, again_in: float) -> None:
        then = time.time() + again_in
        # As text, since a workflow's name may hold a dot.
        notes = {"$literal": check.notes.model_dump_json()}
        fields = {"check_at": {"$cond": ["$asked", 0, then]}, "leased": False, "notes": notes}
        held = {"_id": check.org, "check_at": check.check_at}
        await self._table.latest(check.org).update_all(held, [{"$set": fields}])

    async def next_due(self) -> float:
        found = await self._table.unjournaled.find_one(
            {"check_at": {"$gte": 0}}, {"check_at": 1}, sort=[("check_at", 1)]
        )
        return float(found["check_at"]) if found else math.inf

    async def notes(self, org: str) -> Notes:
        found = await self._table.latest(org).get({"_id": org})
        return Notes.model_validate_json((found or {}).get("notes", "{}"))

    async def mark(self, org: str) -> str | None:
        """Begins the trace id of each alert's webhook, and so of any run that one starts.

        It is random, so that no other sender can hide its runs from the alerts.
        """
        return await self._marks.get(org)

    async def _load_mark(self, org: str) -> str | None:
        found = await self._table.of(org).get({"_id": org}, {"mark": 1})
        return found["mark"] if found else None
