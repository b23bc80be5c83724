"""Measure how late the event loop runs its work, and log what held it."""

import asyncio
import gc
import signal
import sys
from collections import defaultdict
from time import monotonic
from types import FrameType

import structlog

from sabar.runtime.hosting.heavy_work import Threads
from sabar.runtime.observability.metrics import LOOP_LAG

log = structlog.get_logger()

_BEAT_SECONDS = 0.1
_SAMPLE_SECONDS = 0.05
_LONG_SECONDS = 0.5
_QUIET_SECONDS = 5
"""Between two log lines, as an overloaded process is late at every beat."""

_Holder = tuple[str | None, str | None, str]
"""A run, its queue, and the function of Sabar's that was running."""


def _is_a_place(module: str) -> bool:
    return module.startswith("sabar") and module != __name__


def _frame_of(thread: int) -> FrameType | None:
    gc.disable()  # Python 3.11 can deadlock if it collects within the call (gh-106883).
    try:
        return sys._current_frames().get(thread)
    finally:
        gc.enable()


class LoopLag:
    """A held loop runs no task, but Python still runs a signal's handler, in the holder's context.

    Each beat puts the alarm off, so a loop that is on time gets no signal.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._held: defaultdict[_Holder, float] = defaultdict(float)
        self._sampled_at = 0.0
        self._quiet_until = 0.0

    async def run(self) -> None:
        # The handler stays afterwards, as an alarm that is on its way would end the process.
        signal.signal(signal.SIGALRM, self._sample)
        signal.siginterrupt(signal.SIGALRM, False)
        try:
            while True:
                await self._beat()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    async def _beat(self) -> None:
        self._held = defaultdict(float)
        self._sampled_at = due = monotonic() + _BEAT_SECONDS
        signal.setitimer(signal.ITIMER_REAL, _BEAT_SECONDS + 2 * _SAMPLE_SECONDS, _SAMPLE_SECONDS)
        await asyncio.sleep(_BEAT_SECONDS)
        signal.setitimer(signal.ITIMER_REAL, 0)
        lag = max(monotonic() - due, 0)
        LOOP_LAG.observe(lag)
        if lag >= _LONG_SECONDS and due >= self._quiet_until:
            self._quiet_until = monotonic() + _QUIET_SECONDS
            self._report(lag)

    def _sample(self, _: int, frame: FrameType | None) -> None:
        known, now = structlog.contextvars.get_contextvars(), monotonic()
        if not asyncio.current_task(self._loop) and (threads := Threads.at_work.copy()):
            # No task holds the loop, so a thread holds the GIL.
            thread, known = threads.popitem()
            frame = _frame_of(thread)
        while frame and not _is_a_place(frame.f_globals.get("__name__", "")):
            frame = frame.f_back
        place = f"{frame.f_globals['__name__']}.{frame.f_code.co_qualname}" if frame else ""
        self._held[known.get("run_id"), known.get("queue"), place] += now - self._sampled_at
        self._sampled_at = now

    def _report(self, lag: float) -> None:
        held = dict(self._held)
        by_run: defaultdict[str | None, float] = defaultdict(float)
        for (run, _, _), seconds in held.items():
            by_run[run] += seconds
        worst = max(held, key=lambda each: (by_run[each[0]], held[each]), default=(None, None, ""))
        run, queue, place = worst
        log.warning(
            "the event loop was held",
            seconds=round(lag, 2),
            run_id=run,
            run_seconds=round(by_run[run], 2),
            queue=queue,
            place=place,
        )
