"""Telling a run something from outside it."""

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
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.start import send_stored

_WAIT_SECONDS = 3


async def send_signal(
    platform: Platform, signal: Signal, taken: Callable[[RunState], bool]
) -> RunState:
    """Store and send a signal, and give the run a moment to take it."""
    send = partial(keep_and_send, platform, signal)
    return await once_taken(platform, signal.org, signal.run, send, taken)


async def keep_and_send(platform: Platform, signal: Signal) -> None:
    await platform.signals.keep(signal)
    await send_stored(platform, Queue.RESULTS, signal)


async def cancel_for_deletion(platform: Platform, org: str, run: str) -> None:
    """Cancel a run because a workflow was deleted. Repeats share one stored signal."""
    await keep_and_send(platform, CancelRun(org=org, run=run, id=f"{run}/deleted"))


async def once_taken(
    platform: Platform,
    org: str,
    run: str,
    send: Callable[[], Awaitable[None]],
    taken: Callable[[RunState], bool],
) -> RunState:
    async with platform.bus.listening(subjects.all_about(run)) as hints:
        await send()
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(hints.get(), 0.5)
            state = await platform.log.load(org, run)
            if taken(state) or time.monotonic() > deadline:
                return state


async def cancel(platform: Platform, org: str, run: str) -> RunState:
    signal = CancelRun(org=org, run=run, id=secrets.token_hex(12))
    return await send_signal(platform, signal, lambda state: state.ended)
