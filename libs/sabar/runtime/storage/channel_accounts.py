"""Which member each account in a channel belongs to."""

import time

from sabar.contracts.access import Actor
from sabar.contracts.channels import Speaker
from sabar.runtime.storage.database import Database
from sabar.runtime.storage.users import Users


class ChannelAccounts:
    def __init__(self, database: Database, users: Users) -> None:
        self._table = database.table("channel_accounts")
        self._users = users

    async def prepare(self) -> None:
        await self._table.unscoped.create_index(["org", "member"])

    async def link(self, org: str, speaker: Speaker, member: str) -> None:
        fields = {"member": member, "speaker": speaker.model_dump(), "linked_at": time.time()}
        query = {"_id": f"{org}/{speaker.key}"}
        await self._table.of(org).update(query, {"$set": fields}, upsert=True)

    async def actor_of(self, org: str, speaker: Speaker, email: str | None = None) -> Actor:
        """Give the linked member, with today's role, or else the person as a visitor.

        `email` is an address that the channel vouches for. It counts if there is no link.
        """
        if not speaker.verified:
            return speaker.visitor
        link = await self._table.of(org).get({"_id": f"{org}/{speaker.key}"})
        named = link["member"] if link else email
        member = await self._users.member(org, named) if named else None
        if member is None:
            return speaker.visitor
        about = member.model_dump(include={"id", "name", "email", "role"})
        return Actor(kind="user", **about)
