"""Send Sabar's own words to a channel, in the language that is spoken there."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import structlog

from sabar.contracts.base import Json
from sabar.contracts.channels import Destination, HandlePress, LinkAccount, SendNotice
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.i18n.languages import negotiate
from sabar.i18n.translator import Translator
from sabar.runtime.channels.messenger import Messenger, Sending, channel_kind
from sabar.runtime.channels.vouching import believed
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.connections import Connections
from sabar.sdk import CHANNELS, ChannelKind, ChannelMessage, Completion, Network

log = structlog.get_logger()

# With its translation, within the 200 characters that answer a press in Telegram.
UNCONFIRMED = (
    "Nothing was done: Sabar cannot yet trust this bot to say who you are. "
    "Ask an owner to confirm it in Sabar, under Connections."
)


def reader_at(to: Destination) -> Translator:
    return negotiate(to.language)


@dataclass(frozen=True)
class ChannelNotices:
    connections: Connections
    messenger: Messenger
    egress: Egress
    limits: Limits

    async def send_notice(self, org: str, key: str, notice: SendNotice) -> None:
        say = reader_at(notice.to).say
        text = "\n".join(map(say, notice.text.split("\n")))
        buttons = [each.model_copy(update={"label": say(each.label)}) for each in notice.buttons]
        await self.send(org, key, notice.to, ChannelMessage(text, buttons=buttons, plain=True))

    async def send(
        self, org: str, key: str, to: Destination, message: ChannelMessage
    ) -> list[Json]:
        async with self._open(org, to.connection) as (credentials, network):
            sending = Sending(org, key, credentials, network, to.address, message)
            return await self.messenger.send(sending)

    async def send_once(self, org: str, key: str, to: Destination, message: ChannelMessage) -> None:
        """Send a message that another follows, so that a failure of that one repeats nothing."""
        sent_parts = self.messenger.sent_parts
        sent, _ = await sent_parts.of(org, f"{key}-whole")
        if not sent:
            await sent_parts.save(org, f"{key}-whole", await self.send(org, key, to, message))

    async def send_privately(
        self, org: str, key: str, task: HandlePress | LinkAccount, text: str
    ) -> None:
        source = task.incoming.source
        kind = await self.kind_of(org, source.connection)
        address = kind.private_address(task.speaker, source.address)
        to = Destination(connection=source.connection, address=address)
        await self.send(org, key, to, ChannelMessage(text, plain=True))

    async def tell(self, org: str, key: str, press: HandlePress, text: str) -> None:
        """Say something to the presser alone."""
        if not await self.acknowledge(org, press, text):
            await self.send_privately(org, key, press, text)

    async def acknowledge(self, org: str, press: HandlePress, text: str) -> bool:
        source, pending = press.incoming.source, press.incoming.pending
        try:
            async with self._open(org, source.connection) as (credentials, network):
                kind = channel_kind(credentials)
                return await kind.acknowledge(press.speaker, source.address, pending, text, network)
        except SabarError as error:  # A service takes the answer to a press only for a short time.
            log.info("a press was not acknowledged", code=error.failure.code)
            return False

    async def complete(self, org: str, task: HandlePress | LinkAccount) -> Completion:
        """Learn who pressed, or sent a code. Neither has anything else to fetch."""
        source = task.incoming.source
        async with self._open(org, source.connection) as (credentials, network):
            kind = channel_kind(credentials)
            found = await kind.complete(task.speaker, source.address, None, network)
            return believed(found, task.speaker, credentials.connection)

    async def replace(self, org: str, to: Destination, sent: Json, text: str) -> bool:
        async with self._open(org, to.connection) as (credentials, network):
            return await channel_kind(credentials).remove_buttons(sent, to.address, text, network)

    async def kind_of(self, org: str, connection: str) -> ChannelKind:
        return channel_kind(await self.connections.credentials(org, connection, *CHANNELS))

    @asynccontextmanager
    async def _open(self, org: str, connection: str) -> AsyncIterator[tuple[Credentials, Network]]:
        credentials = await self.connections.credentials(org, connection, *CHANNELS)
        try:
            yield credentials, ConnectionNetwork(self.egress, self.limits, credentials)
        except SabarError as error:
            raise credentials.scrubber.scrub_error(error) from None
        except Exception as error:
            trace = credentials.scrubber.scrub_traceback(error)
            log.error("a channel failed", org=org, connection=connection, exception=trace)
            message = (
                f"The connection '{connection}' failed ({type(error).__name__}). "
                "Sabar's administrator can find the cause in its log"
            )
            raise SabarError("block_error", message, retryable=True) from None
