"""Decide whose grant a call uses and, if they have none, ask them for it while the run waits."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from sabar.contracts.channels import Destination, Speaker
from sabar.contracts.failures import (
    CONSENT_EXPIRED,
    CONSENT_NEEDED,
    CONSENT_REFUSED,
    Failure,
    SabarError,
)
from sabar.contracts.messages import RunAction
from sabar.contracts.personal_grants import holder_of
from sabar.contracts.tools import Offer
from sabar.runtime.oauth.consent_notices import in_private, link_notice, waiting_notice
from sabar.runtime.oauth.personal_grants import PersonalGrants
from sabar.runtime.oauth.tokens import EachPersonsTokens, GrantTokens, needs_speaker
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.channel_tasks import ChannelTasks
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.consent_links import ConsentLink
from sabar.runtime.storage.grants import SHARED, GrantKey

_CLOCKS_DIFFER = 2


def for_speaker(credentials: Credentials, command: RunAction) -> Credentials:
    """The credentials that this call may use. Only its speaker counts, never its actor."""
    tokens, about, name = credentials.tokens, command.about, credentials.connection.name
    if not isinstance(tokens, EachPersonsTokens) or not command.run:
        return credentials
    if not (about.speaker and about.speaker.verified):
        raise needs_speaker(name)
    if about.speaker.unconfirmed:
        raise SabarError(
            "speaker_needed",
            f"A person's own account on '{name}' cannot be used until an owner confirms, under "
            "Connections, the connection through which they wrote",
        )
    if about.retried_at:  # Any editor can retry a run, long after its person has gone.
        raise SabarError(
            "speaker_needed",
            f"A retried run cannot use a person's own account on '{name}'. They must send their "
            "message again",
        )
    return tokens.of(holder_of(about.speaker), credentials)


def missing_grant(used: Iterable[Credentials], failure: Failure) -> GrantKey | None:
    """The person's own grant that a `reconnect_needed` is about, if it is about one."""
    keys = (each.tokens.key for each in used if isinstance(each.tokens, GrantTokens))
    named = (key for key in keys if f"'{key.connection}'" in failure.message)
    return next((key for key in named if key.holder != SHARED), None)


def stand_in_tool(failure: Failure) -> Offer:
    """Offered in place of tools that could not be listed, so that the agent can say why."""
    return Offer(
        name="unavailable",
        description=f"These tools cannot be used for now. {failure.message}",
        parameters={"type": "object", "properties": {}},
        effect="read",
        approval="never",
    )


@dataclass(frozen=True)
class PersonalConsent:
    connections: Connections
    tasks: ChannelTasks
    public_url: object
    seconds: float

    async def ask(self, command: RunAction, key: GrantKey) -> Failure:
        """Give the failure that holds the call, or that ends it. It is safe to repeat."""
        links, about, name = self.connections.consent_links, command.about, key.connection
        assert about.speaker is not None
        # A run waits once, however often its agent or its children try the call.
        run = about.ancestors[0].run if about.ancestors else command.run
        known = await links.find(key)
        confirmed_at = known.confirmed_at if known else 0
        if confirmed_at > command.sent_at - _CLOCKS_DIFFER:
            return _held(name, _CLOCKS_DIFFER)  # The call may have just missed the grant.
        if not (about.reply_to or _has_page(command)) or (about.reply_to and not self.public_url):
            return _cannot_ask(name, in_channel=about.reply_to is not None)
        wait = await links.wait_of(key, run, self.seconds, after=confirmed_at)
        if known and known.refused_at >= wait.since:
            message = f"The person did not allow the use of their own account on '{name}'"
            return Failure(code=CONSENT_REFUSED, message=message)
        if wait.until <= time.time():
            message = (
                f"The person did not connect their own account on '{name}' in time. If they ask "
                "again, they get a new link"
            )
            return Failure(code=CONSENT_EXPIRED, message=message)
        link = await links.invite(key, about.speaker, run, wait)
        if link is None:
            return _held(name, _CLOCKS_DIFFER)
        if about.reply_to:
            await self._tell(link, about.speaker, about.reply_to, run)
        return _held(name, max(wait.until - time.time(), 0.1))

    async def _tell(
        self, link: ConsentLink, speaker: Speaker, place: Destination, run: str
    ) -> None:
        """The tasks' ids make one message of each link, and one for each run that awaits it."""
        org, id_ = link.org, f"consent-{link.digest}"
        private = await in_private(self.connections, org, speaker, place)
        url = PersonalGrants(self.connections).url_of(link, self.public_url)
        notice = link_notice(private, link.connection, url)
        await self.tasks.add(org, id_, notice, run=run)
        if place.shared:
            notice = waiting_notice(place, speaker)
            await self.tasks.add(org, f"{id_}-{run}", notice, run=run)


def _has_page(command: RunAction) -> bool:
    """True if the person wrote on a chat page, which shows them their links."""
    about = command.about
    first = about.ancestors[0] if about.ancestors else about.turn
    return first is not None and (first.conversation or "").startswith("page-")


def _held(name: str, seconds: float) -> Failure:
    message = f"The person who asked must connect their own account on '{name}'"
    return Failure(code=CONSENT_NEEDED, message=message, retry_after=seconds)


def _cannot_ask(name: str, *, in_channel: bool) -> Failure:
    message = (
        f"The person has not connected their own account on '{name}', and can be asked to only "
        "on the chat page, or in a channel whose trigger replies"
    )
    if in_channel:
        message = (
            f"No link to connect '{name}' can be sent until a platform administrator gives Sabar "
            "its public address (SABAR_PUBLIC_URL)"
        )
    return Failure(code="consent_unavailable", message=message)
