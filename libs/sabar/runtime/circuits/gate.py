"""Pass each call through its connection's circuit, and report what became of it."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from sabar.contracts.connections import Connection
from sabar.contracts.failures import THROTTLED, Failure, SabarError
from sabar.contracts.health import Trouble
from sabar.contracts.limits import Limits
from sabar.runtime.circuits.circuit import Admission, Refusal, Verdict
from sabar.runtime.circuits.link import Link
from sabar.runtime.circuits.requests import Requests, noting
from sabar.runtime.circuits.route import Caller
from sabar.runtime.circuits.symptoms import NEEDS_A_PERSON, Symptom, symptom_of
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.storage.connection_health import ConnectionHealth
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.first_release import FirstRelease


@dataclass(slots=True)
class Attempt:
    """One try of a call that its circuit has let through."""

    link: Link
    connection: Connection
    caller: Caller
    admission: Admission

    async def succeeded(self, requests: Requests) -> None:
        if self.connection.name in requests.used:
            await self.link.succeeded(self.caller, self.admission, requests.began_at)
        else:
            await self.not_tried()

    async def not_tried(self) -> None:
        if self.admission != "go":
            await self.link.change(lambda c, now: c.not_tried(self.caller, self.admission, now))

    async def failed(self, error: SabarError, requests: Requests) -> Trouble | None:
        """Report a failure. Give its mark if it is the connection's."""
        if symptom := self.counted(symptom_of(error, requests)):
            return await self.report(symptom, requests.began_at or time.time())
        code = error.failure.code
        if code in NEEDS_A_PERSON and self.admission != "go":
            await self.link.succeeded(self.caller, self.admission, time.time())
        elif code == THROTTLED or code in NEEDS_A_PERSON or requests.unreachable:
            await self.not_tried()
        else:
            await self.succeeded(requests)
        return None

    def counted(self, symptom: Symptom | None) -> Symptom | None:
        """Leave out a rate limit that is one person's own."""
        oauth = self.connection.oauth
        is_personal = oauth is not None and oauth.state == "per_user"
        return None if symptom and symptom.kind == "limited" and is_personal else symptom

    async def report(self, symptom: Symptom, began_at: float) -> Trouble:
        caller, admission = self.caller, self.admission
        verdict = await self.link.failed(caller, admission, symptom, began_at) or Verdict("timer")
        return Trouble(
            connection=self.connection.name,
            route=caller.route,
            limited=symptom.kind == "limited",
            sent_at=None if symptom.kind == "unreachable" or admission == "test" else began_at,
            next=verdict.next,
            down=verdict.down,
        )


class Gate:
    def __init__(
        self,
        store: ConnectionHealth,
        connections: Connections,
        first_release: FirstRelease,
        limits: Limits,
    ) -> None:
        self._store = store
        self._connections = connections
        self._first_release = first_release
        self._is_on = limits.outage_wait_seconds > 0
        self._links: dict[tuple[str, str], Link] = {}

    async def enter(self, org: str, connection: Connection, caller: Caller) -> Attempt | None:
        """Let a call through, or raise the failure that holds it back. None if holding is off."""
        if not self._is_on or self._first_release.may_be_running:
            return None
        key = org, connection.name
        if (link := self._links.get(key)) is None:
            link = self._links[key] = Link(self._store, *key)
        admission = await link.admit(caller, is_flagged=key in self._connections.troubled)
        if not isinstance(admission, Refusal):
            return Attempt(link, connection, caller, admission)
        symptom = admission.symptom
        trouble = Trouble(
            connection=connection.name,
            route=caller.route,
            limited=symptom.kind == "limited",
            down=admission.down,
        )
        raise held_back(symptom, trouble, round(admission.seconds, 3))

    @asynccontextmanager
    async def watching(self, org: str, name: str, caller: Caller) -> AsyncIterator[None]:
        """Around a call that changes nothing, to a model. It marks the connection's failures."""
        credentials, _ = await retry_on_outage(partial(self._connections.for_models, org, name))
        if (attempt := await self.enter(org, credentials.connection, caller)) is None:
            yield
            return
        requests = Requests()
        try:
            with noting(requests):
                yield
        except SabarError as error:
            if (trouble := await attempt.failed(error, requests)) is None:
                raise
            # A copy, as the calls that await one token share its error.
            own = type(error).__new__(type(error), *error.args)
            own.failure = marked(error.failure, trouble)
            raise own from None
        await attempt.succeeded(requests)


def marked(failure: Failure, trouble: Trouble | None) -> Failure:
    return failure.model_copy(update={"trouble": trouble}) if trouble else failure


def held_back(symptom: Symptom, trouble: Trouble, seconds: float | None = None) -> SabarError:
    """Word a call's failure when it was not sent. It has the code of the calls that were."""
    name, reason = trouble.connection, symptom.message
    if trouble.limited:
        message = f"The call was held back, as the connection '{name}' is rate limited: {reason}"
    else:
        message = f"The call was held back, as the connection '{name}' is failing: {reason}"
    error = SabarError(symptom.cause, message, retryable=True, retry_after=seconds)
    error.failure = marked(error.failure, trouble)
    return error
