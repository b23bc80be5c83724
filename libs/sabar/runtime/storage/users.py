"""Users, who belong to the platform, and their memberships of organisations."""

import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime

from pymongo.errors import DuplicateKeyError

from sabar.contracts.access import PLATFORM, Role
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.people import Member, Membership, User
from sabar.runtime.storage.database import Database, Document

_MOST_DEVICES = 20
_ACTIVE: Document = {"suspended": {"$ne": True}}


class Account(User):
    """A user, with the fields that are never shown."""

    password_hash: str
    """Empty if the account has no password."""
    epoch: int
    """Counts changes of password. A session from an earlier epoch is over."""
    devices: tuple[str, ...] = ()
    """The digests of the cookies of browsers that have signed in."""

    @property
    def user(self) -> User:
        return User(**self.model_dump(include=set(User.model_fields)))


def new_account(email: str, name: str, password_hash: str) -> Account:
    return Account(
        id=f"usr_{secrets.token_hex(8)}",
        email=email,
        name=name,
        password_hash=password_hash,
        epoch=0,
        created_at=datetime.now(UTC),
    )


class Users:
    """The store of accounts and memberships."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("users")
        self._users = self._table.of(PLATFORM)
        self._members = database.table("members")

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("email", unique=True)
        await self._table.unscoped.create_index("devices")
        await self._members.unscoped.create_index(["org", "email"])
        await self._members.unscoped.create_index("id")

    async def add(self, email: str, name: str, password_hash: str) -> Account:
        await self.store(account := new_account(email, name, password_hash))
        return account

    async def store(self, new: Account) -> None:
        stored = {"_id": new.id, "created_at": new.created_at.timestamp()}
        if not await self._users.insert(new.model_dump() | stored):
            message = f"An account for {new.email} was made meanwhile. Try again"
            raise SabarError("conflict", message)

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

    async def emails(self, ids: Sequence[str]) -> dict[str, str]:
        found = await self._users.find({"_id": {"$in": ids}}, {"email": 1})
        return {each["_id"]: each["email"] for each in found}

    async def count_administrators(self) -> int:
        """Count the platform administrators."""
        return await self._users.count({"platform_admin": True})

    async def administrators(self) -> list[User]:
        found = await self._users.find({"platform_admin": True}, sort=[("email", 1)])
        return [User.model_validate(each) for each in found]

    async def set_administrator(self, user: User, is_one: bool) -> Account:
        return await self._change({"_id": user.id}, {"$set": {"platform_admin": is_one}})

    async def set_password(self, seen: Account, password_hash: str) -> Account:
        # Whoever proved an old password must not overwrite a newer one.
        change = {"$set": {"password_hash": password_hash}, "$inc": {"epoch": 1}}
        return await self._change({"_id": seen.id, "epoch": seen.epoch}, change)

    async def drop_password(self, user: User) -> Account:
        """Leave the account with no password, no session and no known browser."""
        change = {"$set": {"password_hash": "", "devices": []}, "$inc": {"epoch": 1}}
        return await self._change({"_id": user.id}, change)

    async def change_email(self, user: User, email: str) -> Account | None:
        """None if another account has that address."""
        try:
            return await self._change({"_id": user.id}, {"$set": {"email": email}})
        except DuplicateKeyError:
            return None

    async def remember_device(self, user: User, digest: str) -> None:
        latest = {"$each": [digest], "$slice": -_MOST_DEVICES}
        await self._users.update({"_id": user.id}, {"$push": {"devices": latest}})

    async def owner_of_device(self, digest: str) -> str | None:
        """The id of a user who has signed in with this browser."""
        found = await self._users.get({"devices": digest}, {"_id": 1})
        return found["_id"] if found else None

    async def delete(self, user: User) -> None:
        await self._members.unscoped.delete_many({"id": user.id})
        await self._users.delete({"_id": user.id})

    async def join(self, org: str, user: User, role: Role) -> bool:
        """Give a role by hand. False for someone who already has one, which stays."""
        while True:
            seen = await self.member(org, user.id, or_suspended=True)
            if seen and seen.given_role:
                return False
            mapped = seen.mapped_role if seen and not seen.suspended else None
            if await self.set_roles(org, user, seen, given=role, mapped=mapped):
                return True

    async def member(self, org: str, user: str, *, or_suspended: bool = False) -> Member | None:
        """Find a member by the user's id or e-mail address."""
        query: Document = {"email": user.lower()} if "@" in user else {"id": user}
        document = await self._members.of(org).get(query if or_suspended else query | _ACTIVE)
        return (await self._as_members([document]))[0] if document else None

    async def members(self, org: str, after: str | None, limit: int) -> Page[Member]:
        """List an organisation's members, with those who are suspended."""
        members = self._members.of(org)
        found, cursor = await members.page({}, None, by="email", after=after, limit=limit)
        return Page(items=await self._as_members(found), next=cursor)

    async def memberships(self, user: User) -> list[Membership]:
        found = self._members.unscoped.find({"id": user.id} | _ACTIVE, sort=[("org", 1)])
        return [Membership.model_validate(each) async for each in found]

    async def places(self, user: User) -> list[Member]:
        """List a user's memberships in full, with those that are suspended."""
        found = self._members.unscoped.find({"id": user.id}, sort=[("org", 1)])
        return await self._as_members(await found.to_list(None))

    async def count_owners(self, org: str) -> int:
        """Count an organisation's owners."""
        return await self._members.of(org).count({"role": Role.OWNER.value} | _ACTIVE)

    async def set_roles(
        self,
        org: str,
        user: User | Member,
        seen: Member | None,
        *,
        given: Role | None,
        mapped: Role | None,
        suspended: bool = False,
    ) -> bool:
        """Add, change or, with no role, remove a member. False if they changed since `seen`."""
        members, role = self._members.of(org), higher(given, mapped)
        roles = {"role": role, "given_role": given, "mapped_role": mapped, "suspended": suspended}
        fields: Document = {"email": user.email, **roles}
        if seen is None:
            first = {"_id": f"{org}/{user.id}", "id": user.id, "name": user.name}
            return await members.insert({**first, **fields, "joined_at": time.time()})
        query: Document = {"id": user.id, "role": seen.role, "mapped_role": seen.mapped_role}
        if seen.mapped_role:
            query |= {"given_role": seen.given_role, "suspended": seen.suspended}
        if role is None:
            return await members.delete(query)
        return bool(await members.update(query, {"$set": fields}))

    async def remove(self, member: Member) -> None:
        await self._members.of(member.org).delete({"id": member.id})

    async def _as_members(self, found: Sequence[Document]) -> list[Member]:
        query = {"_id": {"$in": [each["id"] for each in found]}, "platform_admin": True}
        administrators = {each["_id"] for each in await self._users.find(query, {"_id": 1})}
        return [_member(each, each["id"] in administrators) for each in found]

    async def _change(self, query: Document, change: Document) -> Account:
        if document := await self._users.update(query, change):
            return Account.model_validate(document)
        raise SabarError("conflict", "The account changed meanwhile. Sign in again")


def higher(first: Role | None, second: Role | None) -> Role | None:
    return first if first and (second is None or first.covers(second)) else second


def _member(document: Document, platform_admin: bool) -> Member:
    # The first release writes only `role`.
    given = document.get("given_role") if document.get("mapped_role") else document["role"]
    return Member.model_validate(document | {"given_role": given, "platform_admin": platform_admin})
