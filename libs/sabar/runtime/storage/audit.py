"""The audit log. Entries are only ever added."""

import json
import secrets
import time
from collections.abc import Mapping

from sabar.contracts.access import Actor, AuditEntry
from sabar.contracts.base import Json
from sabar.contracts.pages import Page
from sabar.runtime.storage.database import Database, Document


class Audit:
    """The store of audit entries."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("audit")

    async def prepare(self) -> None:
        for by in ([], ["action"], ["topic"], ["subject"], ["actor.id"]):
            await self._table.unscoped.create_index(["org", *by, "id"])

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
        """Add an entry, with no secret in `details`. Of calls with one `once`, the first wins."""
        now = time.time_ns()
        entry = f"{now:016x}{secrets.token_hex(4)}"
        document = {
            "_id": f"{org}/{once or entry}",
            "id": entry,
            "at": now / 1e9,
            "actor": actor.actor.model_dump(mode="json"),
            "action": action,
            "topic": action.partition(".")[0],
            "subject": subject,
            # As text: users' JSON may hold keys and integers that BSON refuses.
            "details": json.dumps(dict(details or {})),
        }
        await self._table.of(org).insert(document)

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
