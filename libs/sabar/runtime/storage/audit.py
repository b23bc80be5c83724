"""The audit log. An entry is stored before its change is made, so that no crash can hide one."""

import json
import secrets
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

from sabar.contracts.access import Actor, AuditEntry
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.runtime.storage.database import Database, Document


@dataclass
class OpenEntry:
    """The entry of a change that is under way. Set what is only known afterwards."""

    subject: str
    details: Mapping[str, Json] | None
    once: str | None = None
    """Of entries with one `once`, only the first is kept."""
    changed: bool = True
    """False withdraws the entry."""


class Audit:
    """The store of audit entries."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("audit")

    async def prepare(self) -> None:
        for by in ([], ["action"], ["topic"], ["subject"], ["actor.id"]):
            await self._table.unscoped.create_index(["org", *by, "id"])

    @asynccontextmanager
    async def recording(
        self,
        org: str,
        actor: Actor,
        action: str,
        subject: str,
        details: Mapping[str, Json] | None = None,
    ) -> AsyncIterator[OpenEntry]:
        """Make a change inside this. Its entry stays `unconfirmed` if it is cut off.

        A refusal withdraws the entry, so raise none once something has changed.
        """
        entries, entry = self._table.of(org), OpenEntry(subject, details)
        document = _document(org, actor, action, subject, details, None)
        stored = {"_id": document["_id"]}
        await entries.insert(document | {"unconfirmed": True})
        try:
            yield entry
        except SabarError as error:
            if error.failure.code != "unavailable":
                await entries.delete(stored)
            raise
        if entry.changed and entry.once is None:
            outcome = {"subject": entry.subject, "details": _as_text(entry.details)}
            await entries.update(stored, {"$set": outcome, "$unset": {"unconfirmed": ""}})
            return
        if entry.changed:
            await self.record(org, actor, action, entry.subject, entry.details, once=entry.once)
        await entries.delete(stored)

    async def record(
        self,
        org: str,
        actor: Actor,
        action: str,
        subject: str,
        details: Mapping[str, Json] | None = None,
        *,
        once: str | None = None,
    ) -> None:
        """Add an entry, with no secret in `details`. Of calls with one `once`, the first wins.

        It is for what has yet to happen, or is done again after a crash. Else use `recording`.
        """
        await self._table.of(org).insert(_document(org, actor, action, subject, details, once))

    async def has(self, org: str, once: str) -> bool:
        return bool(await self._table.of(org).count({"_id": f"{org}/{once}"}))

    async def page(
        self,
        org: str,
        after: str | None,
        limit: int,
        *,
        action: str | None = None,
        subject: str | None = None,
        actor: str | None = None,
    ) -> Page[AuditEntry]:
        """List entries, newest first. `action` may be only its first part, such as `workflow`."""
        by_action = "action" if "." in (action or "") else "topic"
        wanted = {by_action: action, "subject": subject, "actor.id": actor}
        query: Document = {field: value for field, value in wanted.items() if value}
        found, cursor = await self._table.of(org).page(
            query, None, by="id", after=after, limit=limit, descending=True
        )
        entries = [{**each, "details": json.loads(each["details"])} for each in found]
        return Page(items=[AuditEntry.model_validate(each) for each in entries], next=cursor)


def _document(
    org: str,
    actor: Actor,
    action: str,
    subject: str,
    details: Mapping[str, Json] | None,
    once: str | None,
) -> Document:
    now = time.time_ns()
    entry = f"{now:016x}{secrets.token_hex(4)}"
    return {
        "_id": f"{org}/{once or entry}",
        "id": entry,
        "at": now / 1e9,
        "actor": actor.actor.model_dump(mode="json"),
        "action": action,
        "topic": action.partition(".")[0],
        "subject": subject,
        "details": _as_text(details),
    }


def _as_text(details: Mapping[str, Json] | None) -> str:
    """Users' JSON may hold keys and integers that BSON refuses."""
    return json.dumps(dict(details or {}))
