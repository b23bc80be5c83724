"""Which member each account in a channel belongs to, and the codes that link the two."""

import secrets
import string
import time
from datetime import UTC, datetime, timedelta

from sabar.contracts.access import Actor, Role
from sabar.contracts.channels import ChannelAccount, LinkCode, Speaker
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.people import Member
from sabar.runtime.security.secrets import digest_of
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.users import Users

_CODE_SECONDS = 600
_CODE_SIGNS = string.ascii_uppercase + string.digits
_CODE_KEPT = timedelta(days=1)
"""A code that was sent in time still counts if its task is done late."""


def acting(member: Member) -> Actor:
    """A member as an actor, with the role that they have in the API."""
    role = Role.PLATFORM_ADMIN if member.platform_admin else member.role
    return Actor(kind="user", id=member.id, name=member.name, email=member.email, role=role)


class ChannelAccounts:
    """A link or a code belongs to one membership, so neither works for someone who joins again."""

    def __init__(self, database: Database, users: Users) -> None:
        self._table = database.table("channel_accounts")
        self._codes = database.table("channel_link_codes")
        self._users = users

    async def prepare(self) -> None:
        await self._table.unscoped.create_index(["org", "member"])
        await self._table.unscoped.create_index(["org", "id"])
        await self._codes.unscoped.create_index("digest")
        await self._codes.unscoped.create_index("drop_at", expireAfterSeconds=0)

    async def issue_code(self, member: Member) -> LinkCode:
        """Make a code, in place of the member's last. Only its digest is stored."""
        code = "SABAR-" + "".join(secrets.choice(_CODE_SIGNS) for _ in range(16))
        end = time.time() + _CODE_SECONDS
        fields = _of(member) | {"digest": digest_of(code), "expires_at": end, "spent_by": None}
        fields["drop_at"] = datetime.now(UTC) + _CODE_KEPT
        literal = {name: {"$literal": value} for name, value in fields.items()}
        await self._codes.of(member.org).compute(f"{member.org}/{member.id}", literal)
        return LinkCode(code=code, expires_at=datetime.fromtimestamp(end, UTC))

    async def spend_code(self, org: str, code: str, message: str, sent_at: float) -> Member | None:
        """Give the member whose code a message holds. Only that message can spend it again."""
        live = {"expires_at": {"$gt": sent_at}, "spent_by": {"$in": [None, message]}}
        spent = await self._codes.of(org).update(
            {"digest": digest_of(code)} | live, {"$set": {"spent_by": message}}
        )
        return await self._member_of(spent)

    async def link(self, speaker: Speaker, member: Member) -> ChannelAccount:
        org = member.org
        fields = _of(member) | {"speaker": speaker.model_dump(), "linked_at": time.time()}
        fields["id"] = f"cha_{digest_of(f'{org}/{speaker.key}')[:16]}"
        query = {"_id": f"{org}/{speaker.key}"}
        await self._table.of(org).update(query, {"$set": fields}, upsert=True)
        return _view(fields)

    async def page(
        self, org: str, member: str | None, after: str | None, limit: int
    ) -> Page[ChannelAccount]:
        """List one member's links or, with None, everyone's."""
        query = {"member": member} if member else {}
        found, cursor = await self._table.of(org).page(
            query, None, by="id", after=after, limit=limit
        )
        return Page(items=[_view(each) for each in found], next=cursor)

    async def unlink(self, org: str, member: str | None, id_: str) -> ChannelAccount:
        """Remove a link. With `member`, only one of theirs."""
        query = {"id": id_} | ({"member": member} if member else {})
        found = await self._table.of(org).get(query)
        if not (found and await self._table.of(org).delete(query)):
            raise SabarError("not_found", f"There is no linked account '{id_}'")
        return _view(found)

    async def unlink_member(self, org: str, member: str) -> None:
        for table in (self._codes, self._table):
            await table.of(org).delete({"member": member})

    async def actor_of(self, org: str, speaker: Speaker, email: str | None = None) -> Actor:
        """Give the linked member, with today's role, or else the person as a visitor.

        `email` is an address that the channel vouches for. It counts if there is no link.
        """
        if not speaker.is_vouched_for:
            return speaker.visitor
        link = await self._table.of(org).get({"_id": f"{org}/{speaker.key}"})
        member = await self._member_of(link)
        if member is None and email and "@" in email:
            member = await self._users.member(org, email)
        return acting(member) if member else speaker.visitor

    async def _member_of(self, document: Document | None) -> Member | None:
        if document is None:
            return None
        member = await self._users.member(document["org"], document["member"])
        return member if member and member.joined_at.timestamp() == document["joined_at"] else None


def _of(member: Member) -> Document:
    return {"member": member.id, "email": member.email, "joined_at": member.joined_at.timestamp()}


def _view(link: Document) -> ChannelAccount:
    speaker = Speaker.model_validate(link["speaker"])
    return ChannelAccount(
        id=link["id"],
        member=link["email"],
        channel=speaker.channel,
        user=speaker.id,
        name=speaker.name,
        linked_at=link["linked_at"],
    )
