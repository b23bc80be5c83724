"""Watch a run from any replica: its events come from the log, and its text from hints."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from cachetools import LRUCache
from nats.aio.msg import Msg

from sabar.contracts import subjects
from sabar.contracts.messages import TextAsked, TextStreamed
from sabar.contracts.runs import RunEvent, TextEvent
from sabar.engine.machine.commands import attempt_key
from sabar.engine.machine.history import History
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.messaging.bus import Bus, read_hint
from sabar.runtime.runs.commit_follower import CommitFollower
from sabar.runtime.runs.live_text import LiveText, gives_the_answer
from sabar.runtime.runs.waiter import REREAD_SECONDS
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.workflows import Workflows

_CALLS_REMEMBERED = 2000

Place = tuple[int, int]
"""A commit, and an event's index in it."""


class Logged(NamedTuple):
    """An event from the log, with the place after which a reader can resume."""

    place: Place
    event: RunEvent


class RunWatcher:
    """Follow one run's events and streamed text, for one reader."""

    def __init__(
        self, log: RunLog, workflows: Workflows, bus: Bus, org: str, run: str, after: Place
    ) -> None:
        self._workflows = workflows
        self._bus = bus
        self._history = History(RunState(org, run), keeps_closed=False)
        self._after = after
        self._commits = CommitFollower(log, org, run)
        self._index = 0
        self._texts: dict[str, LiveText] = {}
        self._calls_seen: LRUCache[str, None] = LRUCache(_CALLS_REMEMBERED)

    @property
    def state(self) -> RunState:
        return self._history.state

    async def watch(self, stop: asyncio.Event | None = None) -> AsyncGenerator[Logged | TextEvent]:
        """Yield the events until the run ends or `stop` is set."""
        bus, stop = self._bus, stop or asyncio.Event()
        while not (self.state.ended or stop.is_set()):
            # Listening while NATS is down hears nothing, even once it is back.
            deaf = not bus.connected
            async with bus.listening(subjects.all_about(self.state.run)) as hints:
                while not (self.state.ended or stop.is_set() or (deaf and bus.connected)):
                    async for event in self._poll(hints):
                        yield event

    async def catch_up(self) -> None:
        """Bring `state` up to the log, passing over the events."""
        async for _ in self._read_log():
            pass

    async def _poll(self, hints: asyncio.Queue[Msg]) -> AsyncIterator[Logged | TextEvent]:
        """Catch up with whatever was missed, then trust the hints for a while."""
        async for event in self._read_log():
            yield event
        await self._ask_for_text(self._texts)
        until = time.monotonic() + REREAD_SECONDS
        while not self.state.ended and (left := until - time.monotonic()) > 0:
            heard: list[Msg] = []
            with suppress(TimeoutError):
                heard.append(await asyncio.wait_for(hints.get(), left))
            heard += (hints.get_nowait() for _ in range(hints.qsize()))
            async for event in self._handle_hints(heard):
                yield event

    async def _handle_hints(self, hints: list[Msg]) -> AsyncIterator[Logged | TextEvent]:
        texts = [hint for hint in hints if hint.subject == subjects.text(self.state.run)]
        for hint in texts:
            if (piece := read_hint(TextStreamed, hint.data)) is None:
                continue
            key = attempt_key(piece.call, piece.attempt)
            # Text can overtake the hint about the commit that began its call.
            if key not in self._calls_seen:
                async for event in self._read_log():
                    yield event
            if text := self._texts.get(key):
                for event in text.take(piece):
                    yield event
                if text.has_new_gap(piece):
                    await self._ask_for_text([key])
        if len(texts) < len(hints):
            async for event in self._read_log():
                yield event

    async def _ask_for_text(self, keys: Iterable[str]) -> None:
        if heard := {key: self._texts[key].heard for key in keys}:
            asked = TextAsked(org=self.state.org, run=self.state.run, heard=heard)
            await self._bus.hint(subjects.TEXT_ASKED, asked)

    async def _read_log(self) -> AsyncIterator[Logged | TextEvent]:
        while commit := await retry_on_outage(self._commits.next):
            events = [event for fact in commit.facts for event in self._history.read(fact)]
            first = self._index
            self._index = 0 if commit.is_last_piece else first + len(events)
            for index, event in enumerate(events, first):
                logged = Logged((commit.seq, index), event)
                texts = await self._follow_call(logged)
                if logged.place > self._after:
                    for text in texts:
                        yield text
                    yield logged
        if self.state.ended:
            self._texts.clear()

    async def _follow_call(self, logged: Logged) -> list[TextEvent]:
        call = logged.event.call
        if call is None or call.id is None or call.kind != "model":
            return []
        key = attempt_key(call.id, call.attempt)
        if logged.event.type == "call.ended":
            text = self._texts.pop(key, None)
            return text.end(call.output.raw if call.output else None) if text else []
        self._calls_seen[key] = None
        state = self.state
        step = state.steps.get(logged.event.step or "")
        if state.origin and step and step.call:
            load = partial(self._workflows.plan, state.org, state.origin.definition)
            answer = gives_the_answer(await retry_on_outage(load), state, step)
            seen_before = logged.place <= self._after
            self._texts[key] = LiveText(step, answer=answer, seen_before=seen_before)
        return []


class Watchers:
    """Make a `RunWatcher` for each reader."""

    def __init__(self, log: RunLog, workflows: Workflows, bus: Bus) -> None:
        self._log = log
        self._workflows = workflows
        self._bus = bus

    def open(self, org: str, run: str, after: Place = (0, 0)) -> RunWatcher:
        return RunWatcher(self._log, self._workflows, self._bus, org, run, after)
