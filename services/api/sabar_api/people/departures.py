"""Take away what would let a person keep acting in an organisation that they have left."""

from dataclasses import dataclass

from sabar.contracts.people import Member
from sabar.runtime.oauth.personal_grants import PersonalGrants
from sabar.runtime.storage.channel_accounts import ChannelAccounts
from sabar.runtime.storage.keys import Keys
from sabar_api.people.links import Links


@dataclass(frozen=True)
class Departures:
    channel_accounts: ChannelAccounts
    grants: PersonalGrants
    keys: Keys
    links: Links

    async def unlink_accounts(self, org: str, user: str) -> None:
        await self.channel_accounts.unlink_member(org, user)
        await self.grants.revoke_member(org, user)

    async def withdraw_invitations(self, owner: Member) -> None:
        """Else they could come back through a link that they kept."""
        makers = [owner.id, *await self.keys.following(owner.org, owner.id)]
        await self.links.revoke_matching(owner.org, {"created_by.id": {"$in": makers}})

    async def withdraw_invitation_to(self, member: Member) -> None:
        """Their groups may have let them in before they used it."""
        await self.links.revoke_matching(member.org, {"email": member.email})
