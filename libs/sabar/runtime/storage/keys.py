"""Organisations and API keys. Only a key's digest is stored."""

import time
from collections.abc import Sequence

from sabar.contracts.access import SYSTEM, Actor, ApiKey, Principal, Role
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.people import Member
from sabar.runtime.security.secrets import digest_of
from sabar.runtime.storage.cache import Cache
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.users import Users


def _with_role(document: Document) -> Document:
    # Keys from before there were roles could do everything in their organisation.
    return {"role": Role.PLATFORM_ADMIN if document["platform_admin"] else Role.OWNER, **document}


def _shown(document: Document) -> ApiKey:
    return ApiKey.model_validate(_with_role(document))


class Keys:
    """The store of organisations and their API keys."""

    def __init__(self, database: Database) -> None:
        self._keys = database.table("keys")
        self._organisations = database.table("organisations")
        self._users = Users(database)
        self.cache = Cache(self._load)

    async def prepare(self) -> None:
        await self._keys.unscoped.create_index(["org", "id"])

    async def add_organisation(self, org: str) -> bool:
        return await self._organisations.of(org).insert({"_id": org, "created_at": time.time()})

    async def check_organisation(self, org: str) -> None:
        if await self._organisations.of(org).get({"_id": org}) is None:
            raise SabarError("not_found", f"There is no organisation '{org}'")

    async def organisations(self) -> list[str]:
        return sorted(await self._organisations.unscoped.distinct("_id"))

    async def add(
        self,
        org: str,
        name: str,
        key: str,
        role: Role,
        *,
        workflows: Sequence[str] | None = None,
        seconds: float | None = None,
        by: Actor = SYSTEM,
    ) -> ApiKey:
        """Store a key. Adding it again changes nothing, so a revoked one stays revoked."""
        digest, now = digest_of(key), time.time()
        document = {
            "_id": digest,
            "id": f"key_{digest_of(digest)[:16]}",
            "name": name,
            "role": role.value,
            "platform_admin": role is Role.PLATFORM_ADMIN,
            "workflows": workflows,
            "created_at": now,
            "created_by": by.actor.model_dump(mode="json"),
            "expires_at": None if seconds is None else now + seconds,
            "revoked_at": None,
            "follows": await self._followed_by_keys_of(org, by),
        }
        await self._keys.of(org).insert(document)
        return _shown({**document, "org": org})

    async def page(self, org: str, after: str | None, limit: int) -> Page[ApiKey]:
        documents, cursor = await self._keys.of(org).page(
            {"revoked_at": None}, None, by="id", after=after, limit=limit
        )
        return Page(items=[_shown(each) for each in documents], next=cursor)

    async def count_limited_to(
        self, org: str, workflow: str, made_before: float | None = None
    ) -> int:
        """Count the valid keys that are limited to workflows, this one among them."""
        query: Document = {
            "workflows": workflow,
            "revoked_at": None,
            "expires_at": {"$not": {"$lte": time.time()}},
        }
        if made_before is not None:
            query["created_at"] = {"$lt": made_before}
        return await self._keys.of(org).count(query)

    async def is_valid(self, key_id: str) -> bool:
        """True if the key, of whichever organisation, is neither revoked nor expired."""
        query = {"id": key_id, "revoked_at": None, "expires_at": {"$not": {"$lte": time.time()}}}
        document = await self._keys.unscoped.find_one(query)
        return document is not None and await self._role_of(document) is not None

    async def make_follow(self, member: Member) -> None:
        """From now on, the keys that a member made can do no more than they can."""
        keys, makers = self._keys.of(member.org), [member.id]
        while makers:  # A key can make keys.
            query = {"created_by.id": {"$in": makers}, "platform_admin": False}
            await keys.update_all(query, {"$set": {"follows": _person(member)}})
            makers = await keys.distinct("id", query)

    async def following(self, org: str, user: str) -> list[str]:
        """The ids of the keys that follow a user."""
        return await self._keys.of(org).distinct("id", {"follows.id": user})

    async def revoke(self, caller: Principal, key_id: str) -> ApiKey:
        query: Document = {"id": key_id, "revoked_at": None}
        if not caller.platform_admin:
            query["platform_admin"] = False
        revoked = await self._keys.of(caller.org).update(
            query, {"$set": {"revoked_at": time.time()}}
        )
        if revoked is None:
            raise SabarError("not_found", f"There is no key '{key_id}' that you may revoke")
        return _shown(revoked)

    async def authenticate(self, authorization: str | None) -> Principal:
        scheme, _, key = (authorization or "").partition(" ")
        if scheme.lower() != "bearer" or not key.strip():
            raise SabarError("unauthenticated", "Sign in, or send an API key as a bearer token")
        return await self.cache.get(digest_of(key.strip()))

    async def _load(self, digest: str) -> Principal:
        document = await self._keys.unscoped.find_one({"_id": digest, "revoked_at": None})
        if document is None:
            raise SabarError("unauthenticated", "The API key is wrong, or was revoked")
        if (end := document.get("expires_at")) and end <= time.time():
            raise SabarError("unauthenticated", "The API key has expired")
        if (role := await self._role_of(document)) is None:
            raise SabarError(
                "unauthenticated",
                "The API key follows a person whose groups give them no access, or who must sign "
                "in again",
            )
        return Principal.model_validate({**document, "role": role, "kind": "key"})

    async def _role_of(self, document: Document) -> Role | None:
        """The key's own role, lowered to that of the person whom it follows."""
        own = Role(_with_role(document)["role"])
        if not (person := document.get("follows")):
            return own
        if (member := await self._users.member(document["org"], person["id"])) is None:
            return None
        return own if member.role.covers(own) else member.role

    async def _followed_by_keys_of(self, org: str, maker: Actor) -> Document | None:
        """Whoever owns an organisation only by their groups must not outlast them by a key."""
        if maker.may(Role.PLATFORM_ADMIN) or maker.kind not in ("key", "user"):
            return None
        if maker.kind == "key":
            return (await self._keys.of(org).get({"id": maker.id}) or {}).get("follows")
        member = await self._users.member(org, maker.id)
        return None if member and member.given_role is Role.OWNER else _person(member or maker)


def _person(person: Member | Actor) -> Document:
    return {"kind": "user", "id": person.id, "name": person.name, "email": person.email}
