"""Answer what a person says to Sabar itself about their own grants."""

from dataclasses import dataclass

from sabar.contracts.channels import GrantCommand, SendNotice
from sabar.contracts.failures import SabarError
from sabar.contracts.personal_grants import holder_of
from sabar.runtime.hosting.caches import Caches
from sabar.runtime.oauth.consent_notices import in_private, link_notice
from sabar.runtime.oauth.personal_grants import PersonalGrants
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.channel_tasks import ChannelTasks
from sabar_approval.channel_notices import UNCONFIRMED


@dataclass(frozen=True)
class GrantCommands:
    grants: PersonalGrants
    tasks: ChannelTasks
    audit: Audit
    caches: Caches
    public_url: object

    async def handle(self, org: str, id_: str, command: GrantCommand) -> None:
        """Each answer is a task of its own, so a refused message repeats nothing else."""
        if command.speaker.unconfirmed:
            await self._say(org, id_, command, UNCONFIRMED)
            return
        if command.verb == "link":
            await self._send_links(org, id_, command)
            return
        do = self._confirm if command.verb == "confirm" else self._disconnect
        await self._say(org, id_, command, await do(org, command))

    async def _confirm(self, org: str, command: GrantCommand) -> str:
        speaker, details = command.speaker, {"holder": holder_of(command.speaker)}
        connected = self.audit.recording(org, speaker.visitor, "connection.connected", "", details)
        try:
            async with connected as entry:
                name = entry.subject = await self.grants.confirm(org, speaker, command.argument)
        except SabarError as error:
            if error.failure.retryable:
                raise
            return error.failure.message
        await self.caches.announce_change()
        return (
            f"Your account on '{name}' is connected. To disconnect it, send me 'Sabar disconnect'."
        )

    async def _disconnect(self, org: str, command: GrantCommand) -> str:
        speaker, name = command.speaker, command.argument or None
        ended = await self.grants.revoke_audited(
            self.audit, org, speaker.visitor, holder_of(speaker), name
        )
        if ended:
            await self.caches.announce_change()
        lines = [f"Your account on '{name}' is disconnected." for name in ended]
        return "\n".join(lines) or "You have no such account connected."

    async def _send_links(self, org: str, id_: str, command: GrantCommand) -> None:
        connections, speaker = self.grants.connections, command.speaker
        links = await connections.consent_links.open_for(org, holder_of(speaker))
        if not (links and self.public_url):
            await self._say(org, id_, command, "Nothing is waiting for your consent.")
            return
        to = await in_private(connections, org, speaker, command.incoming.source)
        for each in links:
            notice = link_notice(to, each.connection, self.grants.url_of(each, self.public_url))
            await self.tasks.add(org, f"{id_}-{each.connection}", notice)

    async def _say(self, org: str, id_: str, command: GrantCommand, text: str) -> None:
        source = command.incoming.source
        place = await in_private(self.grants.connections, org, command.speaker, source)
        await self.tasks.add(org, f"{id_}-answer", SendNotice(to=place, text=text))
