"""Send the notices of incidents. Each is tried until it is taken, for about a day."""

import asyncio
import time

import structlog
from pydantic import HttpUrl

from sabar.contracts.failures import THROTTLED, Failure, SabarError, TooNew
from sabar.runtime.hosting.outages import is_outage, retry_on_outage
from sabar.runtime.storage.alerts import Alerts
from sabar.runtime.storage.alerts.incidents import Incident, Notice, Problem
from sabar.runtime.storage.database import Document
from sabar_approval.alerts.carrier import AlertCarrier
from sabar_approval.alerts.due_work import serve_when_due
from sabar_approval.alerts.messages import alert_message
from sabar_approval.notices import NOTICE_SECONDS

log = structlog.get_logger()

_AT_ONCE = 32
_PAUSES = (1, 10, 30, 60, 120, 300, *[600] * 6, *[1800] * 46)
_DROPPED: Document = {"status": "dropped", "due_at": None}


class AlertSender:
    def __init__(
        self, alerts: Alerts, carrier: AlertCarrier, public_url: HttpUrl | None, seconds: float
    ) -> None:
        self._alerts = alerts
        self._carrier = carrier
        self._public_url = public_url
        self._seconds = seconds
        self.due = asyncio.Event()

    async def run(self) -> None:
        await serve_when_due(
            self._due_in, self.lease, lambda taken: self._serve(*taken), self.due, _AT_ONCE
        )

    async def _due_in(self) -> float:
        latest = time.time() + self._seconds
        return (await self._alerts.incidents.next_notice_due(latest) or latest) - time.time()

    async def lease(self) -> tuple[Incident, Notice] | None:
        return await self._alerts.incidents.lease_notice(NOTICE_SECONDS + self._seconds)

    async def _serve(self, incident: Incident, notice: Notice) -> None:
        try:
            await self.send(incident, notice)
        except Exception as error:
            if not is_outage(error):
                log.exception("an alert is left for later", incident=incident.id)

    async def send(self, incident: Incident, notice: Notice) -> None:
        outcome = await self._outcome(incident, notice)
        # Through an outage too, or an alert that has gone out would go again.
        await retry_on_outage(lambda: self._settle(incident, notice, outcome))

    async def _settle(self, incident: Incident, notice: Notice, outcome: Document) -> None:
        await self._alerts.incidents.settle_notice(incident, notice, outcome)
        if "error" in outcome:
            await self._alerts.rules.note_delivery(incident.org, notice, outcome["error"])

    async def _outcome(self, incident: Incident, notice: Notice) -> Document:
        problems = await self._problems_for(incident, notice)
        if not (problems or incident.test_of):
            return _DROPPED
        for first in incident.notices if notice.about == "over" else ():
            if first.about == "opened" and first.key == notice.key:
                if first.said_over:
                    return _DROPPED
                if first.status == "pending":  # It will tell of the end itself, or has just left.
                    return {"due_at": min(first.due_at or 0, time.time() + self._seconds) + 0.1}
        failure = await self._try(incident, notice, problems)
        if failure is None:
            sent = {"status": "sent", "error": None, "tries": notice.tries + 1, "due_at": None}
            return sent | {"said_over": incident.ended_at is not None}
        if failure.code == THROTTLED and not incident.test_of:
            return {"due_at": time.time() + (failure.retry_after or 1)}
        log.warning("an alert was not delivered", incident=incident.id, code=failure.code)
        failed = {"error": failure.message, "tries": notice.tries + 1}
        if incident.test_of or notice.tries >= len(_PAUSES):
            return failed | {"status": "failed", "due_at": None}
        pause = max(_PAUSES[notice.tries], min(failure.retry_after or 0, _PAUSES[-1]))
        return failed | {"due_at": time.time() + pause}

    async def _problems_for(self, incident: Incident, notice: Notice) -> list[Problem]:
        """Those of the rules that still have this destination."""
        rules = await self._alerts.rules.with_target(incident.org, notice)
        return [each for each in incident.problems if each.rule in rules]

    async def _try(
        self, incident: Incident, notice: Notice, problems: list[Problem]
    ) -> Failure | None:
        # The first use of a language reads its whole catalogue.
        message = await asyncio.to_thread(
            alert_message, incident, problems, notice.language, self._public_url
        )
        try:
            async with asyncio.timeout(NOTICE_SECONDS):
                await self._carrier.carry(incident.org, notice, message)
        except TimeoutError:
            return Failure(code="timeout", message=f"No answer came within {NOTICE_SECONDS} s")
        except (SabarError, TooNew) as error:
            return error.failure
        return None
