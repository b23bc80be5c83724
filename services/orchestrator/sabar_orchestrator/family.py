"""Signal a run's parent and children when it ends or waits."""

import secrets

from sabar.contracts import messages as m
from sabar.contracts.tools import Ancestor
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import awaited_by
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.storage.run_log import Head
from sabar.runtime.storage.summaries import Summaries


class RunFamily:
    def __init__(self, summaries: Summaries, signaller: Signaller) -> None:
        self._summaries = summaries
        self._signaller = signaller

    async def announce_end(self, state: RunState) -> None:
        """Tell an ended run's parent, and cancel its children if it was cancelled.

        The children of a failed run go on, for a retry to find.
        """
        org = state.org
        if parent := await self._parent(state):
            signal = f"{state.run}/ended/{state.retries}"
            await self._signaller.send(
                m.CheckCall(org=org, run=parent.run, id=signal, call=parent.call)
            )
        if state.status == "cancelled":
            for child in await self._summaries.families.unfinished_children(org, state.run):
                await self._signaller.send(
                    m.CancelRun(org=org, run=child, id=secrets.token_hex(12))
                )

    async def announce_waits(self, before: RunState, head: Head, *, again: bool) -> None:
        """Tell a run's parent what it awaits from outside, a resume included. Ancestors show it."""
        state = head.state
        if not (state.origin and state.origin.ancestors):
            return
        parent, awaited = state.origin.ancestors[-1], awaited_by(state)
        # A run that begins with paused time behind it was held back, and its parent was told so.
        was_paused = bool(before.pause_cause or (before.origin is None and state.paused_spans))
        paused = state.pause_cause is not None
        is_news = awaited != awaited_by(before) or paused != was_paused
        if is_news or (again and (awaited or paused or state.paused_spans)):
            id_ = f"{state.run}/awaits/{head.seq}"
            signal = m.CheckCall(org=state.org, run=parent.run, id=id_, call=parent.call)
            await self._signaller.send(signal)

    async def origin_of(self, state: RunState) -> m.Origin | None:
        if state.origin is not None:
            return state.origin
        start = await self._summaries.stored_start(
            state.org, state.run
        )  # It ended before it began.
        return start.origin if start else None

    async def _parent(self, state: RunState) -> Ancestor | None:
        origin = await self.origin_of(state)
        return origin.ancestors[-1] if origin and origin.ancestors else None
