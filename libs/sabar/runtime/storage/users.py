"""Users, who belong to the platform, and their memberships of organisations."""

import secrets
import time
from collections.abc import Sequence

from sabar.contracts.access import PLATFORM, Role
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.people import Member, Membership, User
from sabar.runtime.storage.database import Database, Document

_MOST_DEVICES = 20


class Account(User):
    """A user, with the fields that are never shown."""

    password_hash: str
    epoch: int
    """Counts changes of password. A session from an earlier epoch is over."""
    devices: tuple[str, ...] = ()
    """The digests of the cookies of browsers that have signed in."""

    @property
    def user(self) -> User:
        return User(**self.model_dump(include=set(User.model_fields)))


class Users:
    """The store of accounts and memberships."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("users")
        self._users = self._table.of(PLATFORM)
        self._members = database.table("members")

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("email", unique=True)
        await self._members.unscoped.create_index(["org", "email"])
        await self._members.unscoped.create_index("id")

    async def add(self, email: str, name: str, password_hash: str) -> Account:
        user = f"usr_{secrets.token_hex(8)}"
        account = {"id": user, "email": email, "name": name, "password_hash": password_hash}
        document = {**account, "_id": user, "epoch": 0, "created_at": time.time()}
        if not await self._users.insert(document):
            raise SabarError("conflict", f"An account for {email} was made meanwhile. Try again")
        return Account.model_validate(document)

    async def find(self, user: str) -> Account | None:
        """Find an account by its id or its e-mail address."""
        document = await self._users.get({"email": user.lower()} if "@" in user else {"_id": user})
        return Account.model_validate(document) if document else None

    async def get(self, user: str) -> Account:
        if account := await self.find(user):
            return account
        raise SabarError("not_found", f"There is no user '{user}'")

    async def page(self, after: str | None, limit: int) -> Page[User]:
        found, cursor = await self._users.page({}, None, by="email", after=after, limit=limit)
        return Page(items=[User.model_validate(each) for each in found], next=cursor)

    async def count_administrators(self) -> int:
        """Count the platform administrators."""
        return await self._users.count({"platform_admin": True})

    async def set_administrator(self, user: User, is_one: bool) -> Account:
        return await self._change({"_id": user.id}, {"$set": {"platform_admin": is_one}})

    async def set_password(self, seen: Account, password_hash: str) -> Account:
        # Whoever proved an old password must not overwrite a newer one.
        change = {"$set": {"password_hash": password_hash}, "$inc": {"epoch": 1}}
        return await self._change({"_id": seen.id, "epoch": seen.epoch}, change)

    async def remember_device(self, user: User, digest: str) -> None:
        latest = {"$each": [digest], "$slice": -_MOST_DEVICES}
        await self._users.update({"_id": user.id}, {"$push": {"devices": latest}})

    async def delete(self, user: User) -> None:
        await self._members.unscoped.delete_many({"id": user.id})
        await self._users.delete({"_id": user.id})

    async def join(self, org: str, user: User, role: Role) -> bool:
        """Add a member. False for someone who is already one, whose role stays."""
        member = {"id": user.id, "email": user.email, "name": user.name, "role": role.value}
        document = {**member, "_id": f"{org}/{user.id}", "joined_at": time.time()}
        return await self._members.of(org).insert(document)

    async def member(self, org: str, user: str) -> Member | None:
        """Find a member by the user's id or e-mail address."""
        query = {"email": user.lower()} if "@" in user else {"id": user}
        document = await self._members.of(org).get(query)
        return (await self._as_members([document]))[0] if document else None

    async def members(self, org: str, after: str | None, limit: int) -> Page[Member]:
        members = self._members.of(org)
        found, cursor = await members.page({}, None, by="email", after=after, limit=limit)
        return Page(items=await self._as_members(found), next=cursor)

    async def memberships(self, user: User) -> list[Membership]:
        found = self._members.unscoped.find({"id": user.id}, sort=[("org", 1)])
        return [Membership.model_validate(each) async for each in found]

    async def count_owners(self, org: str) -> int:
        """Count an organisation's owners."""
        return await self._members.of(org).count({"role": Role.OWNER.value})

    async def set_role(self, member: Member, role: Role) -> None:
        await self._members.of(member.org).update({"id": member.id}, {"$set": {"role": role.value}})

    async def remove(self, member: Member) -> None:
        await self._members.of(member.org).delete({"id": member.id})

    async def _as_members(self, found: Sequence[Document]) -> list[Member]:
        query = {"_id": {"$in": [each["id"] for each in found]}, "platform_admin": True}
        administrators = {each["_id"] for each in await self._users.find(query, {"_id": 1})}
        return [
            Member.model_validate({**each, "platform_admin": each["id"] in administrators})
            for each in found
        ]

    async def _change(self, query: Document, change: Document) -> Account:
        if document := await self._users.update(query, change):
            return Account.model_validate(document)
        raise SabarError("conflict", "The account changed meanwhile. Sign in again")
