"""Stream a model's text to whoever watches the run, and resend it to one who missed some."""

import asyncio
import time
from contextlib import suppress
from weakref import WeakKeyDictionary

import nats.errors
from cachetools import TTLCache
from nats.aio.msg import Msg

from sabar.contracts import subjects
from sabar.contracts.messages import CallModel, TextAsked, TextStopped, TextStreamed
from sabar.engine.machine.commands import attempt_key
from sabar.runtime.hosting.outages import Outage
from sabar.runtime.messaging.bus import Bus, read_hint
from sabar_model_gateway.providers.answer_text import without_reasoning

_GATHER_SECONDS = 0.03
_BATCHES_BEFORE_PROBE = 3
"""A short text is over before it pays to find out whether anyone reads it."""
_PROBE_SECONDS = 1
_LONGEST_PIECE = 32_000
_LONGEST_STOPPED = 100_000
"""Characters, so that the reply fits one NATS message."""


class _OpenStreams:
    """A process's text streams. They share one subscription, so an unwatched run costs nothing."""

    def __init__(self) -> None:
        self.by_run: dict[str, set[TextStream]] = {}
        self.just_ended: TTLCache[tuple[str, str], str] = TTLCache(4_000_000, 10, getsizeof=len)
        """By run and attempt. A stop can overtake the result of a call whose text was all read."""
        self._listening = False

    async def listen(self, bus: Bus) -> None:
        if not self._listening:
            with suppress(Outage, nats.errors.Error):
                await bus.client.subscribe(subjects.TEXT_ASKED, cb=self._answer)
                self._listening = True

    async def _answer(self, message: Msg) -> None:
        if (asked := read_hint(TextAsked, message.data)) is None:
            return
        streams = list(self.by_run.get(asked.run, ()))
        for stream in streams:
            await stream.resend(asked)
        if asked.stop is None:
            return
        texts = [each.stop() for each in streams if each.key == asked.stop]
        text = max(texts, key=len) if texts else self.just_ended.get((asked.run, asked.stop))
        if text is not None:
            with suppress(nats.errors.Error):
                reply = TextStopped(text=text[:_LONGEST_STOPPED])
                await message.respond(reply.model_dump_json().encode())


_OPEN: WeakKeyDictionary[Bus, _OpenStreams] = WeakKeyDictionary()


class TextStream:
    """Publishes one call's text: the first piece at once, then batches, which cost less.

    If nobody listens, the batches stop until a reader comes, as each asks for the text so far.
    """

    def __init__(self, bus: Bus, command: CallModel) -> None:
        self._bus = bus
        self._command = command
        self.key = attempt_key(command.call, command.attempt)
        self._silent = command.quiet
        self._open = _OPEN.get(bus) or _OPEN.setdefault(bus, _OpenStreams())
        self._began = time.time()
        self._pieces: list[str] = []
        self._sent_pieces = 0
        self._sent_chars = 0
        self._timer: asyncio.Task[None] | None = None
        self._batches = 0
        self._probe: asyncio.Task[None] | None = None
        self._unheard = self._asked_for = False

    async def __aenter__(self) -> "TextStream":
        await self._open.listen(self._bus)
        self._open.by_run.setdefault(self._command.run, set()).add(self)
        return self

    async def __aexit__(self, error: type[BaseException] | None, *_: object) -> None:
        streams = self._open.by_run[self._command.run]
        streams.remove(self)
        if not streams:
            del self._open.by_run[self._command.run]
        for task in filter(None, (self._timer, self._probe)):
            task.cancel()
        if error is None and self._pieces:
            self._open.just_ended[self._command.run, self.key] = self._answer_so_far()[
                :_LONGEST_STOPPED
            ]
        await self._send()

    def stop(self) -> str:
        """Take no more text, and give the answer that readers were or are about to be sent."""
        self._silent = True
        return self._answer_so_far()

    def _answer_so_far(self) -> str:
        return without_reasoning(self._command.request, "".join(self._pieces))

    async def add(self, text: str) -> None:
        if self._silent:
            return
        self._pieces.append(text)
        if self._sent_chars == 0:
            await self._send()
        elif self._timer is None and not self._unheard:
            self._timer = asyncio.create_task(self._send_soon())

    async def resend(self, asked: TextAsked) -> None:
        if self._unheard:
            # As if it had all gone out, so that the reader now gets whatever it lacks.
            self._sent_pieces, self._sent_chars = len(self._pieces), sum(map(len, self._pieces))
        self._unheard, self._asked_for = False, True
        heard = asked.heard.get(self.key)
        if heard is not None and heard.began <= self._began:
            offset = heard.chars if heard.began == self._began else 0
            await self._publish(offset, "".join(self._pieces[: self._sent_pieces])[offset:])

    async def _send_soon(self) -> None:
        await asyncio.sleep(_GATHER_SECONDS)
        self._timer = None
        self._batches += 1
        if self._batches == _BATCHES_BEFORE_PROBE and not self._asked_for:
            self._probe = asyncio.create_task(self._look_for_readers())
        await self._send()

    async def _look_for_readers(self) -> None:
        """Send no text, as a request. Readers never reply, but NATS says so if there are none."""
        subject, body = subjects.text(self._command.run), self._piece(0, "").model_dump_json()
        with suppress(Outage, nats.errors.Error):
            try:
                await self._bus.client.request(subject, body.encode(), _PROBE_SECONDS)
            except nats.errors.NoRespondersError:
                self._unheard = not self._asked_for

    async def _send(self) -> None:
        offset, text = self._sent_chars, "".join(self._pieces[self._sent_pieces :])
        self._sent_pieces, self._sent_chars = len(self._pieces), offset + len(text)
        await self._publish(offset, text)

    async def _publish(self, offset: int, text: str) -> None:
        for start in range(0, len(text), _LONGEST_PIECE):
            piece = self._piece(offset + start, text[start : start + _LONGEST_PIECE])
            await self._bus.hint(subjects.text(self._command.run), piece)

    def _piece(self, offset: int, text: str) -> TextStreamed:
        command = self._command
        return TextStreamed(
            step=command.step,
            call=command.call,
            attempt=command.attempt,
            began=self._began,
            offset=offset,
            text=text,
        )
