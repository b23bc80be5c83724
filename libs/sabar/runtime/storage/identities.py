"""Which person at the provider each account belongs to, and what was last said of them."""

import time
from collections.abc import AsyncIterator

from sabar.contracts.access import PLATFORM
from sabar.contracts.base import Contract
from sabar.contracts.pages import Page
from sabar.contracts.sso import SsoSettings
from sabar.runtime.security.secrets import new_token
from sabar.runtime.storage.database import Database, Document


class Identity(Contract):
    user: str
    issuer: str
    subject: str
    client_id: str
    """Some providers give each client another subject for the same person."""
    groups: tuple[str, ...] = ()
    address_verified: bool = False
    """The provider has vouched for the account's address. Until then, groups give no role."""
    signed_in_at: float = 0
    confirmed_at: float = 0
    """When the provider last answered for the person. Zero once it has refused to."""
    epoch: str
    """A session of another epoch is over."""
    problem: str | None = None
    """Why the latest check failed."""
    refresh_token: str | None = None
    """Sealed."""
    grant: str = ""
    """Stays the same while that token is rotated or resealed."""
    version: int = 0
    """Counts changes, so that an answer that comes late overwrites no newer one."""
    settled: str | None = None
    """The revision of the settings that its memberships follow. None while they are behind."""

    def belongs_to(self, settings: SsoSettings) -> bool:
        return (self.issuer, self.client_id) == (settings.issuer, settings.client_id)

    def is_confirmed(self, settings: SsoSettings) -> bool:
        in_time = time.time() < self.confirmed_at + settings.lifetime
        return settings.enabled and self.belongs_to(settings) and in_time

    @staticmethod
    def refused() -> Document:
        """The fields to set once the provider's word no longer counts."""
        return {"confirmed_at": 0, "refresh_token": None, "grant": "", "epoch": new_token()}


class Identities:
    """The store of identities. An account has at most one, and an identity one account."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("identities")
        self._identities = self._table.of(PLATFORM)

    async def prepare(self) -> None:
        await self._table.unscoped.create_index(["issuer", "subject"], unique=True)
        for field in ("due_at", "lapses_at", "settled"):
            await self._table.unscoped.create_index(field)

    async def of_user(self, user: str) -> Identity | None:
        return _parsed(await self._identities.get({"_id": user}))

    async def of_user_without_groups(self, user: str) -> Identity | None:
        return _parsed(await self._identities.get({"_id": user}, {"groups": 0}))

    async def of_subject(self, issuer: str, subject: str) -> Identity | None:
        return _parsed(await self._identities.get({"issuer": issuer, "subject": subject}))

    async def page(self, after: str | None, limit: int) -> Page[Identity]:
        found, cursor = await self._identities.page({}, None, by="_id", after=after, limit=limit)
        return Page(items=[Identity.model_validate(each) for each in found], next=cursor)

    async def add(self, identity: Identity) -> bool:
        return await self._identities.insert({"_id": identity.user, **identity.model_dump()})

    async def change(self, seen: Identity, fields: Document) -> Identity | None:
        """Set fields, which leaves it unsettled. None if it has changed since it was seen."""
        change = {"$set": {**fields, "settled": None}, "$inc": {"version": 1}}
        return _parsed(await self._identities.update(_as_seen(seen), change))

    async def mark_settled(
        self, seen: Identity, revision: str, due_at: float | None, lapses_at: float | None
    ) -> bool:
        """`due_at` is when to ask the provider again, and `lapses_at` when to settle anew."""
        change = {"$set": {"settled": revision, "due_at": due_at, "lapses_at": lapses_at}}
        return bool(await self._identities.update(_as_seen(seen), change))

    async def rotate(self, user: str, grant: str, sealed: str) -> None:
        query = {"_id": user, "grant": grant}
        await self._identities.update(query, {"$set": {"refresh_token": sealed}})

    async def delete(self, user: str) -> None:
        await self._identities.delete({"_id": user})

    async def unsettled(self, revision: str, limit: int) -> list[str]:
        """Name the users whose memberships are behind these settings, or the clock."""
        query = {"$or": [{"settled": {"$ne": revision}}, {"lapses_at": {"$lte": time.time()}}]}
        return [each["_id"] for each in await self._identities.find(query, {"_id": 1}, limit=limit)]

    async def take_due(self, lease_seconds: float) -> Identity | None:
        """Take one that is due, for this replica alone: a refresh token may work only once."""
        now = time.time()
        query = {"due_at": {"$lte": now}, "held_until": {"$not": {"$gt": now}}}
        change = {"$set": {"held_until": now + lease_seconds}}
        return _parsed(await self._identities.update(query, change))

    async def release(self, user: str) -> None:
        await self._identities.update({"_id": user}, {"$set": {"held_until": None}})

    async def retry_later(self, user: str, seconds: float, problem: str) -> None:
        change = {"$set": {"held_until": time.time() + seconds, "problem": problem}}
        await self._identities.update({"_id": user}, change)

    async def end_sessions(self, user: str) -> None:
        await self._identities.update({"_id": user}, {"$set": {"epoch": new_token()}})

    async def with_tokens(self) -> AsyncIterator[Identity]:
        query = {"refresh_token": {"$type": "string"}}
        async for each in self._table.unscoped.find(query, {"groups": 0}):
            yield Identity.model_validate(each)

    async def reseal(self, seen: Identity, sealed: str) -> bool:
        query = {"_id": seen.user, "refresh_token": seen.refresh_token}
        return bool(await self._identities.update(query, {"$set": {"refresh_token": sealed}}))


def _as_seen(seen: Identity) -> Document:
    return {"_id": seen.user, "subject": seen.subject, "version": seen.version}


def _parsed(document: Document | None) -> Identity | None:
    return Identity.model_validate(document) if document else None
