"""Send a signal, such as a cancel or a retry, to a run."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from sabar.contracts import subjects
from sabar.contracts.messages import CancelRun, Signal
from sabar.contracts.subjects import Queue
from sabar.engine.machine.state import RunState
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.runs.delivery import send_stored
from sabar.runtime.storage.run_log import Head, RunLog
from sabar.runtime.storage.signals import Signals

_WAIT_SECONDS = 3


class Signaller:
    """Send signals to runs. Each is stored first, and is resent until its run has taken it."""

    def __init__(self, signals: Signals, log: RunLog, bus: Bus) -> None:
        self._signals = signals
        self._log = log
        self._bus = bus

    async def send(self, signal: Signal) -> None:
        await self._signals.keep(signal)
        await send_stored(self._bus, Queue.RESULTS, signal)

    async def send_and_wait(
        self, signal: Signal, taken: Callable[[RunState], bool], known: Head | None = None
    ) -> RunState:
        """Send a signal, and give the run a moment to take it."""
        send = partial(self.send, signal)
        return await self.wait_until_taken(signal.org, signal.run, send, taken, known)

    async def wait_until_taken(
        self,
        org: str,
        run: str,
        send: Callable[[], Awaitable[None]],
        taken: Callable[[RunState], bool],
        known: Head | None = None,
    ) -> RunState:
        """Call `send`, then give the run's state once `taken` holds, or after a few seconds.

        `known` is as much of the log as the caller has read.
        """
        head = known or Head(RunState(org, run))
        async with self._bus.listening(subjects.all_about(run)) as hints:
            await send()
            deadline = time.monotonic() + _WAIT_SECONDS
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(hints.get(), 0.5)
                head = await self._log.catch_up(head)
                if taken(head.state) or time.monotonic() > deadline:
                    return head.state

    async def cancel(self, org: str, run: str) -> None:
        await self.send(_new_cancel(org, run))

    async def cancel_and_wait(self, org: str, run: str, known: Head | None = None) -> RunState:
        """Cancel a run, and give it a moment to end."""
        return await self.send_and_wait(_new_cancel(org, run), lambda state: state.ended, known)

    async def cancel_for_deletion(self, org: str, run: str) -> None:
        """Cancel a run because a workflow was deleted. Repeats share one stored signal."""
        await self.send(CancelRun(org=org, run=run, id=f"{run}/deleted"))


def _new_cancel(org: str, run: str) -> CancelRun:
    return CancelRun(org=org, run=run, id=secrets.token_hex(12))
