"""Call a push trigger's `receive`, so that a faulty plug-in harms only its own request."""

import asyncio
from dataclasses import dataclass

from fastapi import Response

from sabar.blocks.triggers.events import Event
from sabar.blocks.triggers.push import PushTrigger, Reply
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.runtime.storage.workflows import Release
from sabar_trigger.push import replies
from sabar_trigger.push.request import ReceivedRequest

RECEIVE_SECONDS = 10
MAX_EVENTS = 1000


@dataclass(slots=True)
class Received:
    """What a trigger made of a request."""

    events: list[tuple[str | None, dict[str, Json]]]
    """Each event's id, and its run's `{event}`."""
    single: bool
    """True if it is one event on its own, whose sender may wait for the run."""
    response: Response | None


async def receive(
    release: Release, node: str, trigger: PushTrigger, request: ReceivedRequest
) -> Received:
    """Raises a SabarError. A fault of the trigger's own is `unavailable`, so senders retry."""
    try:
        async with asyncio.timeout(RECEIVE_SECONDS):
            return _checked(trigger, await trigger.receive(request), request)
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


def _checked(trigger: PushTrigger, result: Json, request: ReceivedRequest) -> Received:
    """Check every event before any is stored, so that a request is refused whole."""
    single, response = isinstance(result, Event), None
    if isinstance(result, Reply):
        result, response = result.events, replies.of_trigger(result, request.secrets)
    given: list[Event] = [result] if single else list(result)
    if len(given) > MAX_EVENTS:
        raise SabarError("too_large", f"A request may hold at most {MAX_EVENTS:,} events")
    trusted = trigger.forwards_payload
    events = [(_id_of(event), request.run_event(event, trusted=trusted)) for event in given]
    for _, event in events:
        trigger.check_input(event["body"])
    return Received(events, single, response)


def _id_of(event: Event) -> str | None:
    return None if event.id in (None, "") else str(event.id)
