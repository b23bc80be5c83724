"""/hooks/{org}/@{connection}: take a channel's presses and link codes where no workflow listens."""

from dataclasses import dataclass

from fastapi import Request, Response

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.runtime.channels.envelopes import incoming_of, sender_of, task_of
from sabar.runtime.channels.messenger import channel_kind
from sabar.runtime.hosting.web.bodies import Bodies, Intake
from sabar.runtime.runs.trigger_secrets import TriggerSecrets
from sabar.runtime.storage.channel_refusals import SET_UP_WRONGLY, ChannelRefusals
from sabar.runtime.storage.channel_tasks import ChannelTasks
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.last_heard import LastHeard
from sabar.runtime.storage.summaries import new_run_id
from sabar.sdk import CHANNELS
from sabar_trigger.push import replies
from sabar_trigger.push.request import ReceivedRequest

PREFIX = "@"
"""No trigger's path can begin with it."""


@dataclass(frozen=True)
class ChannelHooks:
    connections: Connections
    tasks: ChannelTasks
    last_heard: LastHeard
    refusals: ChannelRefusals
    limits: Limits
    bodies: Bodies

    async def serve(self, org: str, name: str, request: Request) -> Response:
        with self.bodies.intake(org, known=False) as intake:
            return await self._serve(org, name, request, intake)

    async def _serve(self, org: str, name: str, request: Request, intake: Intake) -> Response:
        try:
            credentials = await self.connections.credentials(org, name, *CHANNELS)
        except SabarError as error:
            if error.failure.code not in ("not_found", "wrong_connection"):
                raise
            raise SabarError("not_found", "No channel listens at this address") from None
        secrets = TriggerSecrets({name: credentials})
        body = await intake.body(request)
        read = ReceivedRequest(request, body, secrets, self.limits)
        try:
            reply = await channel_kind(credentials).receive(read)
        except SabarError as error:
            refusal = secrets.scrub_error(error)
            if refusal.failure.code in SET_UP_WRONGLY:
                await self.refusals.note_at_connection(org, name, refusal.failure)
            raise refusal from None
        except Exception as error:
            secrets.log_crash(error, org=org, connection=name)
            raise SabarError("unavailable", "The channel could not read the request") from None
        if ignored := replies.ignored_in(reply, secrets):
            await self.refusals.note_at_connection(org, name, ignored)
        for event in reply.events:
            incoming = incoming_of(name, event, None, secrets)
            if event.sent_at:
                await self.last_heard.note(org, name, incoming.source.address, event.sent_at)
            speaker = event.user and sender_of(event.user, name, secrets)
            if speaker and (task := task_of(event, speaker, incoming)):
                id_ = new_run_id(org, PREFIX, name, str(event.id)) if event.id else new_run_id()
                await self.tasks.add(org, id_, task)
        return replies.of_trigger(reply, secrets)
