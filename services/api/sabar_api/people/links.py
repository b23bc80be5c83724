"""One-time links: set-up, invitations, new passwords and recovery. Only a digest is stored."""

import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from pydantic import SecretStr
from pymongo.errors import DuplicateKeyError

from sabar.contracts.access import Actor, Role
from sabar.contracts.base import Contract
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.security.secrets import digest_of, new_token
from sabar.runtime.storage.database import Database, Document

Kind = Literal["setup", "join", "reset", "recover"]

_HOURS: dict[Kind, int] = {"setup": 24, "join": 7 * 24, "reset": 24, "recover": 1}
_PAGES: dict[Kind, str] = {"setup": "setup", "join": "join", "reset": "reset", "recover": "reset"}
_MOST_INVITATIONS = 100


class Link(Contract):
    id: str
    kind: Kind
    org: str
    """Empty, except for an invitation."""
    email: str | None
    role: Role | None
    created_by: Actor
    expires_at: datetime


class IssuedLink(Link):
    link: str
    """Shown this once. Only a path if the platform does not know its own address."""


class Links:
    """The store of one-time links."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._table = database.table("links")
        self._settings = settings

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("digest")
        await self._table.unscoped.create_index(["org", "email"])
        await self._table.unscoped.create_index("email")
        await self._table.unscoped.create_index("drop_at", expireAfterSeconds=0)

    async def issue(
        self, kind: Kind, org: str, by: Actor, email: str | None = None, role: Role | None = None
    ) -> IssuedLink:
        """Make a link. It replaces any earlier one of its kind for that address."""
        token, end = new_token(), time.time() + _HOURS[kind] * 3600
        fields = {
            "id": f"lnk_{secrets.token_hex(8)}",
            "digest": digest_of(token),
            "kind": kind,
            "email": email,
            "role": role and role.value,
            "created_by": by.actor.model_dump(mode="json"),
            "expires_at": end,
            "drop_at": datetime.fromtimestamp(end, UTC),
        }
        stored = None
        while stored is None:
            with suppress(DuplicateKeyError):
                stored = await self._table.of(org).update(
                    {"_id": f"{org}/{kind}/{email}"}, {"$set": fields}, upsert=True
                )
        address = str(self._settings.public_url or "").rstrip("/")
        # A browser sends no fragment, so the token reaches no proxy's log and no Referer.
        return IssuedLink.model_validate({**stored, "link": f"{address}/{_PAGES[kind]}#{token}"})

    async def read(self, token: SecretStr, kind: Kind | None = None) -> Link:
        query = _live({"digest": digest_of(token.get_secret_value().strip())})
        stored = await self._table.unscoped.find_one(query)
        if stored is None or kind not in (None, stored["kind"]):
            raise invalid_link()
        return Link.model_validate(stored)

    async def consume(self, link: Link) -> None:
        """Use a link up. Of several who try at once, one succeeds."""
        if not await self._table.of(link.org).delete({"id": link.id}):
            raise invalid_link()

    async def invitations(self, org: str, after: str | None, limit: int) -> Page[Link]:
        found, cursor = await self._table.of(org).page(
            _live({}), None, by="email", after=after, limit=limit
        )
        return Page(items=[Link.model_validate(each) for each in found], next=cursor)

    async def invitation(self, id_: str) -> Link:
        if stored := await self._table.unscoped.find_one(_live({"id": id_, "kind": "join"})):
            return Link.model_validate(stored)
        raise invalid_link()

    async def invitations_to(self, email: str) -> list[Link]:
        """List the open invitations to an address, from every organisation."""
        query = _live({"email": email, "kind": "join"})
        found = self._table.unscoped.find(query, sort=[("org", 1)], limit=_MOST_INVITATIONS)
        return [Link.model_validate(each) async for each in found]

    async def withdraw(self, org: str, invitation: str) -> Link:
        """Delete an invitation, by its id or by its address."""
        query = {"email": invitation.lower()} if "@" in invitation else {"id": invitation}
        stored = await self._table.of(org).get(query)
        if stored is None or not await self._table.of(org).delete({"id": stored["id"]}):
            raise SabarError("not_found", f"There is no invitation '{invitation}'")
        return Link.model_validate(stored)

    async def revoke_made_by(self, user: str) -> None:
        await self._table.unscoped.delete_many({"created_by.id": user})

    async def revoke_matching(self, org: str, query: Document) -> None:
        await self._table.of(org).delete(query)


def _live(query: Document) -> Document:
    return {**query, "expires_at": {"$gt": time.time()}}


def invalid_link() -> SabarError:
    return SabarError(
        "invalid_link", "This link was used, replaced or has expired. Ask for another"
    )
