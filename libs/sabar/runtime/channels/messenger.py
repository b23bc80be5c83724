"""Send a message to a channel part by part, within the service's rate limits."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from sabar.contracts.base import Json
from sabar.contracts.failures import RECONNECT_NEEDED, THROTTLED, Interrupted, SabarError
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.messaging.pause_checks import raise_if_paused
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.last_heard import LastHeard
from sabar.runtime.storage.rates import Bucket, Rates
from sabar.runtime.storage.sent_parts import Place, SentParts
from sabar.sdk import ChannelKind, ChannelMessage, Network

_LONGEST_PAUSE = 2
"""For a longer wait, the sender gives up its slot and is woken by a timer."""
_QUICK_CHARS = 4000

Request = Callable[[], Awaitable[Json]]


def channel_kind(credentials: Credentials) -> ChannelKind:
    if not isinstance(credentials.kind, ChannelKind):
        name = credentials.connection.name
        raise SabarError("wrong_connection", f"The connection '{name}' cannot send messages")
    return credentials.kind


def _halfway(error: SabarError, sent: int, parts: int) -> SabarError:
    failure = error.failure
    message = f"Only {sent} of the message's {parts} parts were sent: {failure.message}"
    return (Interrupted if isinstance(error, Interrupted) else SabarError)(
        failure.code, message, retryable=failure.retryable, retry_after=failure.retry_after
    )


@dataclass(frozen=True)
class Sending:
    """One message on its way. Sent again under the same key, it goes on where it stopped."""

    org: str
    key: str
    credentials: Credentials
    network: Network
    address: Json
    message: ChannelMessage
    through: Callable[[Request], Awaitable[Json]] = lambda request: request()
    """Wraps each request, to hold it to the connection's own limits."""
    pause: Callable[[float], Awaitable[None]] = asyncio.sleep


@dataclass(frozen=True)
class Messenger:
    rates: Rates
    sent_parts: SentParts
    last_heard: LastHeard

    async def send(self, sending: Sending) -> list[Json]:
        """Give what identifies each part. Raises `throttled` if it must be sent again later."""
        org, key, kind = sending.org, sending.key, channel_kind(sending.credentials)
        split = partial(kind.parts, sending.message, sending.address)
        quick = len(sending.message.text) <= _QUICK_CHARS and not sending.message.files
        parts = split() if quick else await asyncio.to_thread(split)
        if kind.has_window:
            name = sending.credentials.connection.name
            heard = await retry_on_outage(lambda: self.last_heard.of(org, name, sending.address))
            parts = [replace(part, last_heard=heard) for part in parts]
        sent, place = await retry_on_outage(lambda: self.sent_parts.of(org, key))
        for index in range(len(sent), len(parts)):
            await self._keep_pace(sending, kind, sent, place)
            if not sent:  # Its turn may have come seconds after its claim.
                await raise_if_paused()
            part, network, place = parts[index], sending.network, None
            request = partial(kind.send, part, sending.address, f"{key}-{index}", network)
            try:
                sent.append(await sending.through(request))
            except SabarError as error:
                if sent and error.failure.code not in (THROTTLED, RECONNECT_NEEDED):
                    raise _halfway(error, len(sent), len(parts)) from None
                raise
            if len(parts) > 1:
                await retry_on_outage(lambda: self.sent_parts.save(org, key, sent))
        return sent

    async def _keep_pace(
        self, sending: Sending, kind: ChannelKind, sent: list[Json], place: Place | None
    ) -> None:
        """Take a place in line at each limit. A message wakes once for each, however many wait."""
        name = sending.credentials.connection.name
        save = partial(self.sent_parts.save, sending.org, sending.key, sent)
        # The chat's own limits come first, so that one busy chat holds up no other.
        paces = sorted(kind.paces(sending.address), key=lambda pace: not pace.scope)
        for index in range(place.limit if place else 0, len(paces)):
            pace = paces[index]
            if place and index == place.limit:
                at = place.at
            else:
                owner = name, pace.scope
                bucket = Bucket(sending.org, owner, "messages", pace.messages, pace.seconds)
                at = await retry_on_outage(partial(self.rates.reserve, bucket))
            if (wait := at - time.time()) > _LONGEST_PAUSE:
                await retry_on_outage(partial(save, Place(index, at)))
                message = "The connection's limit held this call back"
                raise SabarError(THROTTLED, message, retry_after=wait)
            if wait > 0:
                await sending.pause(wait)
        if place:  # If the service refuses the part, it takes a new place.
            await retry_on_outage(save)
