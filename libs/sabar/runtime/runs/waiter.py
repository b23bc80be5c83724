"""Start a run for a caller who waits for its result."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace

from nats.aio.msg import Msg

from sabar.contracts import subjects
from sabar.contracts.failures import TooNew
from sabar.contracts.messages import RunAnswered
from sabar.contracts.runs import RunResult
from sabar.contracts.web import WebhookResponse
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import answer_of
from sabar.runtime.hosting.memory_budget import Room
from sabar.runtime.hosting.outages import is_server_error
from sabar.runtime.hosting.shutdown import Shutdown
from sabar.runtime.messaging.bus import Bus, read_hint
from sabar.runtime.runs.pause_causes import pause_cause_of
from sabar.runtime.runs.start import RunRequest, RunStarter
from sabar.runtime.storage.backlogs import Backlogs
from sabar.runtime.storage.pauses import Pauses
from sabar.runtime.storage.run_log import Head, RunLog
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.workflows import Release

DEFAULT_WAIT_SECONDS = 60
REREAD_SECONDS = 2


@dataclass(frozen=True, slots=True)
class PendingRun:
    """A run that is stored, and whose answer is being listened for."""

    org: str
    run: str
    existed: bool
    hints: asyncio.Queue[Msg]
    stack: AsyncExitStack
    workflow: str | None
    """The workflow whose pause ends the wait. None for a draft."""


class RunWaiter:
    """Wait for runs to answer: listen for a hint, and read MongoDB in case it was lost."""

    def __init__(
        self,
        starter: RunStarter,
        summaries: Summaries,
        log: RunLog,
        backlogs: Backlogs,
        bus: Bus,
        shutdown: Shutdown,
        workflow_concurrency: int,
        pauses: Pauses,
    ) -> None:
        self._starter = starter
        self._summaries = summaries
        self._log = log
        self._backlogs = backlogs
        self._bus = bus
        self._shutdown = shutdown
        self._cap = workflow_concurrency
        self._pauses = pauses
        self._callers = Counter[tuple[str, str]]()
        """By organisation and workflow, the callers that wait in this process."""

    async def start(self, service: str, request: RunRequest) -> PendingRun:
        """Start a run, which the caller must then pass to `answer`.

        They are apart so that the caller can let go of a large event before it waits.
        """
        release = request.release
        async with AsyncExitStack() as stack:
            if release.paused:
                await self._backlogs.make_room(release.org, release.name)
                request = replace(request, bulk=True)
            elif await stack.enter_async_context(self._counted(release)):
                request = replace(request, bulk=True, awaited=True)
            listening = self._bus.listening(subjects.answered(request.run))
            hints = await stack.enter_async_context(listening)
            existed = not await self._starter.start(service, request)
            workflow = release.name if release.version else None
            return PendingRun(release.org, request.run, existed, hints, stack.pop_all(), workflow)

    async def answer(
        self,
        pending: PendingRun,
        seconds: float,
        memory: Room,
        *,
        respond: bool = False,
        patient: bool = False,
    ) -> RunResult | WebhookResponse | None:
        """Give a run's result or, with `respond`, its response. None if too late, or paused.

        Only a `patient` caller goes on waiting while the run awaits someone outside. The run's
        log is read within `memory`.
        """
        org, run = pending.org, pending.run
        async with pending.stack:
            deadline = time.monotonic() + seconds
            heard = await self._reread(org, run, memory) if pending.existed else RunAnswered()
            while not (answer := (respond and heard.response) or heard.result):
                left = self._seconds_left(deadline)
                if left <= 0 or heard.paused or (heard.asks and not patient):
                    return None
                if await self.is_paused(org, pending.workflow):
                    return None
                heard = RunAnswered()
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(left, REREAD_SECONDS)):
                        heard = read_hint(RunAnswered, (await pending.hints.get()).data) or heard
                # A hint can be lost, and leaves out what is large.
                if not (heard.result or heard.response or heard.asks):
                    heard = await self._reread(org, run, memory)
            return answer

    async def is_paused(self, org: str, workflow: str | None) -> bool:
        """A run learns of a pause only with its next message, so its caller looks for itself."""
        try:
            return workflow is not None and await self._pauses.is_paused(org, workflow)
        except Exception as error:
            # The run is stored, so a failure now must not look like a refusal.
            if not is_server_error(error):
                raise
            return False

    @asynccontextmanager
    async def _counted(self, release: Release) -> AsyncIterator[bool]:
        """Count a waiting caller. True past the workflow's cap: its run queues like any other."""
        key, cap, waiters = (release.org, release.name), self._cap, self._callers
        # Callers who gave up left their runs going. Twice the cap, as queued runs may fill it once.
        queues = bool(release.version) and (
            await self._backlogs.running(*key, up_to=2 * cap) >= 2 * cap or waiters[key] >= cap
        )
        if queues:
            await self._backlogs.make_room(*key)
        waiters[key] += 1
        try:
            yield queues
        finally:
            waiters[key] -= 1
            if not waiters[key]:
                del waiters[key]

    def _seconds_left(self, deadline: float) -> float:
        """Give the time left. A stopping process waits on, but answers before it is cut off."""
        return min(deadline, self._shutdown.deadline - 1.5 * REREAD_SECONDS) - time.monotonic()

    async def wait_for(self, org: str, run: str, seconds: float) -> None:
        """Wait until a run that is under way has ended or awaits something from outside."""
        with suppress(TimeoutError, TooNew):
            async with (
                asyncio.timeout(seconds),
                self._bus.listening(subjects.answered(run)) as hints,
            ):
                head = Head(RunState(org, run))
                while self._seconds_left(math.inf) > 0:
                    head = await self._log.catch_up(head)
                    if head.state.ended or head.state.awaits_outside:
                        return
                    if await self._waits_for_resume(head.state):
                        return
                    with suppress(TimeoutError):
                        await asyncio.wait_for(hints.get(), REREAD_SECONDS)

    async def _waits_for_resume(self, state: RunState) -> bool:
        if not (await self._pauses.of(state.org)).records:
            return False
        summary = await self._summaries.get(state.org, state.run)
        return await pause_cause_of(self._pauses, self._summaries, summary, state) is not None

    async def _reread(self, org: str, run: str, memory: Room) -> RunAnswered:
        try:
            if await self._summaries.has_answered(org, run):
                with memory():
                    return answer_of(await self._log.load(org, run))
        except Exception as error:
            # The run is stored, so a failure now must not look like a refusal.
            if not (is_server_error(error) or isinstance(error, TooNew)):
                raise
        return RunAnswered()
