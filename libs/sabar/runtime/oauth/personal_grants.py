"""Confirm, list and end the grants that people hold for themselves."""

from contextlib import AsyncExitStack
from dataclasses import dataclass

from sabar.contracts.access import Actor
from sabar.contracts.channels import Speaker
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.personal_grants import CONSENT_LINK_PATH, PersonalGrant, holder_of
from sabar.runtime.oauth.states import personal_grant
from sabar.runtime.runs.speakers import CHAT
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.consent_links import ConsentLink, Unconfirmed


@dataclass(frozen=True)
class PersonalGrants:
    connections: Connections

    def url_of(self, link: ConsentLink, public_url: object) -> str:
        """The token is in the query, which no log holds."""
        token = self.connections.consent_links.token_of(link)
        return f"{str(public_url).rstrip('/')}{CONSENT_LINK_PATH}?token={token}"

    async def confirm(self, org: str, speaker: Speaker, code: str) -> str:
        """Make a consent count, and give its connection. It can be repeated after a crash."""
        grants, links = self.connections.grants, self.connections.consent_links
        claimed = speaker.is_vouched_for and await links.claim(org, code, holder_of(speaker))
        if not claimed:
            raise _wrong_code()
        waiting, tokens = claimed
        key, person = waiting.key, waiting.speaker
        earlier = await grants.read(key)
        await grants.connect(key, tokens.after(earlier.tokens), waiting.term, person.name, person)
        # Checked after the write, so that a change made meanwhile leaves no token behind.
        is_wanted = await links.claim(org, code, key.holder) or await self._is_confirmed(waiting)
        if not (is_wanted and await self.connections.is_current(key)):
            await grants.revoke(org, key.holder, key.connection, key.epoch)
            raise _wrong_code()
        await links.close(key, confirmed=True)
        await links.drop_unconfirmed(key)
        return key.connection

    async def of_connection(
        self, org: str, name: str, after: str | None, limit: int
    ) -> Page[PersonalGrant]:
        key = await self.connections.key_of(org, name)
        names = {"connection": name, "epoch": key.epoch}
        found, cursor = await self.connections.grants.personal(org, names, "holder", after, limit)
        return Page(items=[personal_grant(*each) for each in found], next=cursor)

    async def of_holder(self, org: str, holder: str) -> list[PersonalGrant]:
        grants, names = self.connections.grants, {"holder": holder}
        found, _ = await grants.personal(org, names, "connection", None, 1000)
        return [personal_grant(*each) for each in found]

    async def revoke(self, org: str, holder: str, name: str | None = None) -> list[str]:
        """Delete all that is kept of a person for one connection, or for all. Give those held."""
        held = [each.connection for each in await self.of_holder(org, holder)]
        # First, so that a code that is on its way brings nothing back.
        await self.connections.consent_links.drop(
            org, holder=holder, **({"connection": name} if name else {})
        )
        await self.connections.grants.revoke(org, holder, name)
        return [each for each in held if name in (None, each)]

    async def revoke_audited(
        self, audit: Audit, org: str, actor: Actor, holder: str, name: str | None = None
    ) -> list[str]:
        """As `revoke`, with an entry in the audit log for each connection."""
        held = [each.connection for each in await self.of_holder(org, holder)]
        async with AsyncExitStack() as entries:
            for each in held if name is None else {name}.intersection(held):
                entry = org, actor, "connection.disconnected", each, {"holder": holder}
                await entries.enter_async_context(audit.recording(*entry))
            return await self.revoke(org, holder, name)

    async def revoke_member(self, org: str, member: str) -> None:
        """Delete the grants that a member gave on the chat page."""
        await self.revoke(org, holder_of(Speaker(id=member, channel=CHAT)))

    async def _is_confirmed(self, waiting: Unconfirmed) -> bool:
        """True if the same code, sent twice at once, has just been taken."""
        link = await self.connections.consent_links.find(waiting.key)
        return link is not None and link.confirmed_at > 0


def _wrong_code() -> SabarError:
    return SabarError(
        "invalid_code",
        "This code is wrong, used, expired, or from someone else's link. Open your own link, and "
        "sign in again",
    )
