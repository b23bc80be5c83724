"""Pass an action through its connections' circuits, and mark what allows another try."""

import asyncio
import time
from collections.abc import Callable, Iterable

import structlog

from sabar.contracts.failures import Failure, Interrupted, SabarError
from sabar.runtime.circuits.gate import Attempt, Gate, held_back, marked
from sabar.runtime.circuits.requests import Requests, noting
from sabar.runtime.circuits.route import Caller
from sabar.runtime.circuits.symptoms import Symptom, of_status, symptom_of
from sabar.runtime.security.secrets import Credentials
from sabar.sdk import HttpApi, Network

log = structlog.get_logger()

_TEST_SECONDS = 10


class WatchedCall:
    def __init__(
        self,
        gate: Gate,
        org: str,
        caller: Caller,
        requests: Requests,
        network_of: Callable[[Credentials], Network],
    ) -> None:
        self._network_of = network_of
        self._gate = gate
        self._org = org
        self._caller = caller
        self._requests = requests
        self._attempts: dict[str, Attempt] = {}
        self.was_tested = False

    async def enter(self, connections: Iterable[Credentials]) -> None:
        """Raise the failure that holds the call back, if a connection does."""
        for credentials in connections:
            connection = credentials.connection
            if (attempt := await self._gate.enter(self._org, connection, self._caller)) is None:
                return
            if attempt.admission == "test":
                self.was_tested = True
                await _test_first(attempt, credentials, self._network_of(credentials))
            self._attempts[connection.name] = attempt

    async def succeeded(self) -> None:
        for attempt in self._attempts.values():
            await attempt.succeeded(self._requests)

    async def not_tried(self) -> None:
        for attempt in self._attempts.values():
            await attempt.not_tried()

    async def failed(self, error: SabarError, *, may_have_left: bool = True) -> Failure:
        """Report a failure. Unless `may_have_left`, it is known that no write took effect."""
        attempts, requests, trouble = self._attempts, self._requests, None
        self._attempts = {}
        # A call fails at the connection that it turned to last.
        last = next(reversed(requests.used), None) or next(iter(attempts), None)
        for name, attempt in attempts.items():
            if name == last:
                trouble = await attempt.failed(error, requests)
            else:
                await attempt.succeeded(requests)
        if not (trouble and self._caller.once):
            return marked(error.failure, trouble)
        is_sent = requests.carried_write
        if is_sent is None:
            is_sent = bool(trouble.sent_at or requests.changing)
        if is_sent or may_have_left or isinstance(error, Interrupted):
            return error.failure
        return marked(error.failure, trouble.model_copy(update={"sent_at": None}))


async def _test_first(attempt: Attempt, credentials: Credentials, network: Network) -> None:
    """Spare the write that is to probe, if the kind's harmless test shows the outage to last."""
    began_at = time.time()
    if symptom := attempt.counted(await _test(credentials, network)):
        raise held_back(symptom, await attempt.report(symptom, began_at))
    attempt.admission = "risk"


async def _test(credentials: Credentials, network: Network) -> Symptom | None:
    kind, requests = credentials.kind, Requests()
    requests.use(credentials.connection.name, time.time())
    try:
        with noting(requests):
            async with asyncio.timeout(_TEST_SECONDS):
                if isinstance(kind, HttpApi):
                    await kind.status(network)  # Its whole test makes more requests.
                elif kind.has_test():
                    await kind.test(network)
    except TimeoutError:
        return symptom_of(SabarError("timeout", ""), requests)
    except SabarError as error:
        if symptom := symptom_of(credentials.scrubber.scrub_error(error), requests):
            return symptom
    except Exception as error:
        traceback = credentials.scrubber.scrub_traceback(error)
        provider = credentials.connection.provider
        log.error("a connection's test failed", provider=provider, exception=traceback)
    # A server that lacks HEAD answers 501 before it answers GET.
    is_failing = requests.status and requests.status == requests.refusal and requests.status != 501
    return of_status(requests.status, "http_status") if requests.status and is_failing else None
