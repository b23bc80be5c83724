"""Read a request within its limits, and call its trigger's `receive`."""

import asyncio
from dataclasses import dataclass
from functools import partial

from fastapi import Request, Response

from sabar.blocks.triggers.channel import ChannelTrigger
from sabar.blocks.triggers.events import Event
from sabar.blocks.triggers.push import PushTrigger, Reply
from sabar.contracts.access import Actor
from sabar.contracts.base import Json
from sabar.contracts.failures import Failure, SabarError
from sabar.contracts.limits import Limits
from sabar.runtime.channels.envelopes import Envelope, envelope_of
from sabar.runtime.hosting.heavy_work import computed
from sabar.runtime.hosting.web.bodies import Intake
from sabar.runtime.runs.trigger_events import PendingFiles
from sabar.runtime.runs.trigger_secrets import TriggerSecrets
from sabar.runtime.security.rate_limits import address_of, buckets_of
from sabar.runtime.storage.channel_refusals import SET_UP_WRONGLY, ChannelRefusals
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.rates import Rates
from sabar.runtime.storage.workflows import Release
from sabar_trigger.push import replies
from sabar_trigger.push.request import ReceivedRequest

RECEIVE_SECONDS = 10
MAX_EVENTS = 1000
_UNVERIFIED = ("bad_signature", "unauthenticated", "forbidden")


@dataclass(slots=True)
class Received:
    """What a trigger made of a request."""

    events: list[tuple[str | None, dict[str, Json], Envelope]]
    """Each event's id, its run's `{event}`, and what else it says."""
    files: PendingFiles
    single: bool
    """True if it is one event on its own, whose sender may wait for the run."""
    response: Response | None
    ignored: Failure | None


@dataclass(frozen=True)
class Receiver:
    rates: Rates
    connections: Connections
    limits: Limits
    refusals: ChannelRefusals

    async def receive(
        self,
        release: Release,
        node: str,
        trigger: PushTrigger,
        request: Request,
        intake: Intake,
        actor: Actor | None,
        refusal: SabarError | None,
    ) -> Received:
        """A `refusal` is raised once the trigger has verified the request and asks to parse it."""
        buckets = []
        # A channel's messages are counted by their senders, once it has read them.
        if (limit := trigger.rate()) and not isinstance(trigger, ChannelTrigger):
            buckets = buckets_of(release, node, actor.id if actor else address_of(request, limit))
        # Only the body shows whether a signature holds, and a stranger must not use up the limit.
        counts_later = bool(buckets) and trigger.auth_mode() == "signature"
        if buckets:
            await (self.rates.check if counts_later else self.rates.take)(buckets)
        body = await intake.body(request)
        secrets = await self._secrets(release.org, trigger)
        read = ReceivedRequest(request, body, secrets, self.limits, refusal, release.org)
        try:
            received = await _call(release, node, trigger, read)
        except SabarError as error:
            if counts_later and error.failure.code not in _UNVERIFIED:
                await self.rates.take(buckets)
            if isinstance(trigger, ChannelTrigger) and error.failure.code in SET_UP_WRONGLY:
                await self.refusals.note(release, node, error.failure)
            raise
        if counts_later:
            await self.rates.take(buckets)
        if received.ignored and isinstance(trigger, ChannelTrigger):
            await self.refusals.note(release, node, received.ignored)
        return received

    async def _secrets(self, org: str, trigger: PushTrigger) -> TriggerSecrets:
        found = {}
        for setting, providers in trigger.connections().items():
            name = getattr(trigger, setting)
            try:
                found[name] = await self.connections.credentials(org, name, *providers)
            except SabarError as error:
                # A 404 would tell the sender that the trigger is gone, and a stranger a name.
                if error.failure.code not in ("not_found", "wrong_connection"):
                    raise
        return TriggerSecrets(found)


async def _call(
    release: Release, node: str, trigger: PushTrigger, request: ReceivedRequest
) -> Received:
    """Raises a SabarError. A fault of the trigger's own is `unavailable`, so senders retry."""
    try:
        async with asyncio.timeout(RECEIVE_SECONDS) as request.timeout:
            result = await trigger.receive(request)
        return await _checked(release.org, trigger, result, request)
    except SabarError as error:
        refusal = request.secrets.scrub_error(error)
        if refusal.failure.retryable:
            refusal = SabarError("unavailable", refusal.failure.message)
        raise refusal from None
    except Exception as error:
        request.secrets.log_crash(error, org=release.org, workflow=release.name, node=node)
        message = (
            f"The trigger gave no answer within {RECEIVE_SECONDS} s, and no run was started"
            if isinstance(error, TimeoutError)
            else f"The trigger failed ({type(error).__name__}), and no run was started. "
            "Sabar's administrator can find the cause in its log"
        )
        raise SabarError("unavailable", message) from None


async def _checked(
    org: str, trigger: PushTrigger, result: Json, request: ReceivedRequest
) -> Received:
    """Check every event before any is stored, so that a request is refused whole."""
    single, response, ignored = isinstance(result, Event), None, None
    if isinstance(result, Reply):
        ignored = replies.ignored_in(result, request.secrets)
        result, response = result.events, replies.of_trigger(result, request.secrets)
    given: list[Event] = [result] if single else list(result)
    if len(given) > MAX_EVENTS:
        raise SabarError("too_large", f"A request may hold at most {MAX_EVENTS:,} events")
    events = await computed(org, partial(_run_events, trigger, given, request))
    return Received(events, request.files, single, response, ignored)


def _run_events(
    trigger: PushTrigger, given: list[Event], request: ReceivedRequest
) -> list[tuple[str | None, dict[str, Json], Envelope]]:
    trusted = trigger.forwards_payload and not trigger.is_sent_its_secret()
    events = [
        (
            _id_of(event),
            request.run_event(event, trusted=trusted),
            envelope_of(trigger, event, request.secrets),
        )
        for event in given
    ]
    for _, event, _ in events:
        trigger.check_input(event["body"])
    return events


def _id_of(event: Event) -> str | None:
    return None if event.id in (None, "") else str(event.id)
