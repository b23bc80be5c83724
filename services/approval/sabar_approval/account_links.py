"""Link an account in a channel to the member whose code it has sent."""

from contextlib import suppress
from dataclasses import dataclass

from sabar.contracts.channels import LinkAccount, Speaker
from sabar.contracts.failures import SabarError
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.channel_accounts import ChannelAccounts, acting
from sabar_approval.channel_notices import UNCONFIRMED, ChannelNotices, reader_at


@dataclass(frozen=True)
class AccountLinks:
    accounts: ChannelAccounts
    audit: Audit
    channels: ChannelNotices

    async def link_account(self, org: str, key: str, task: LinkAccount) -> None:
        # Spent in any case, since whoever runs an unconfirmed bot may have read it.
        member = await self.accounts.spend_code(org, task.code, key, task.incoming.received_at)
        if task.speaker.unconfirmed:
            text = UNCONFIRMED
        elif member is None:
            text = (
                "This code is wrong, used or expired. "
                "In Sabar, get another under Settings, Linked accounts."
            )
        else:
            # A repeat, as when the answer could not be sent, must not undo a later removal.
            if not await self.audit.has(org, key):
                link = await self.accounts.link(await self._named(org, task), member)
                details = link.model_dump(include={"channel", "user"})
                action = "channel_account.linked"
                await self.audit.record(org, acting(member), action, link.member, details, once=key)
            name = member.email
            text = f"This account is now linked to {name} in Sabar."
        reader = reader_at(task.incoming.source)
        await self.channels.send_privately(org, key, task, reader.say(text))

    async def _named(self, org: str, task: LinkAccount) -> Speaker:
        """Slack's events give only an id. The link is made even if the name cannot be had."""
        with suppress(SabarError):
            if not task.speaker.name and (found := await self.channels.complete(org, task)).speaker:
                return task.speaker.model_copy(update={"name": found.speaker.name})
        return task.speaker
