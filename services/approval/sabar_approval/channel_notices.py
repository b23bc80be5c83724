"""Send Sabar's own words to a channel, in the language that is spoken there."""

from dataclasses import dataclass

from sabar.contracts.base import Json
from sabar.contracts.channels import Destination, SendNotice
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.i18n.languages import negotiate
from sabar.runtime.channels.messenger import Messenger, Sending
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.security.egress import Egress
from sabar.runtime.storage.connections import Connections
from sabar.sdk import CHANNELS, ChannelMessage


@dataclass(frozen=True)
class ChannelNotices:
    connections: Connections
    messenger: Messenger
    egress: Egress
    limits: Limits

    async def send_notice(self, org: str, key: str, notice: SendNotice) -> None:
        say = negotiate(notice.to.language).say
        text = "\n".join(map(say, notice.text.split("\n")))
        buttons = [each.model_copy(update={"label": say(each.label)}) for each in notice.buttons]
        await self.send(org, key, notice.to, ChannelMessage(text, buttons=buttons, plain=True))

    async def send(
        self, org: str, key: str, to: Destination, message: ChannelMessage
    ) -> list[Json]:
        credentials = await self.connections.credentials(org, to.connection, *CHANNELS)
        network = ConnectionNetwork(self.egress, self.limits, credentials)
        try:
            sending = Sending(org, key, credentials, network, to.address, message)
            return await self.messenger.send(sending)
        except SabarError as error:
            raise credentials.scrubber.scrub_error(error) from None
