"""Turn a run into a chat completion, whole or streamed in chunks."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from secrets import token_hex

from sabar.contracts.base import Json
from sabar.contracts.runs import RunEvent, TextEvent
from sabar.contracts.transcript import THINK_CLOSE, Usage
from sabar.contracts.values import as_text
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import awaited_by, reply_of, result_of, writes_left_by
from sabar.engine.machine.writes import with_what_was_done
from sabar.runtime.runs.append_only_text import AppendOnly
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.runs.watcher import Logged, RunWatcher
from sabar.runtime.storage.cache import FRESH_SECONDS
from sabar_trigger.completions.errors import ErrorBody
from sabar_trigger.completions.questions import describe_awaited

_RESTARTED = ErrorBody.of(
    502,
    "answer_restarted",
    "The model broke off, and its next try differs from the text already sent. Ask again",
)


class _Content:
    """The answering agent's text. What it says before a tool call stays, as a paragraph."""

    def __init__(self) -> None:
        self._step = self._call = self._posted = ""
        self._text = AppendOnly()
        self._gap = ""
        self._attempt = 0

    def take(self, event: Logged | TextEvent) -> str | None:
        """What to send, or None if what was sent has turned out wrong."""
        if isinstance(event, Logged):
            return self._take_logged(event.event)
        if not event.answer:
            return ""
        if (event.call, event.attempt, event.offset) == (self._call, self._attempt, 0):
            self._text.skip_preamble(event.text)
        self._step, self._call, self._attempt = event.step, event.call, event.attempt
        return self._spaced(self._text.add(event.offset, event.text))

    def finish(self, state: RunState, *, paused: bool = False) -> str | None:
        if paused:
            return self.paragraph(
                f"The workflow is paused. This message waits as the run {state.run}, which goes on "
                "once it is resumed. Sending it again would run it twice."
            )
        answer = (result_of(state).last_output or "") if state.ended else describe_awaited(state)
        if not state.ended:
            return "" if answer == self._posted else self.paragraph(answer)
        rest = "" if answer == self._posted else self._spaced(self._text.finish(answer))
        notes = _notes(state)
        return rest + self.paragraph(notes) if notes and rest is not None else rest

    def paragraph(self, text: str) -> str:
        """Add text that no model streamed, as a new paragraph."""
        gap = "\n\n" if self._text.shown else self._gap
        self._step, self._text, self._gap, self._posted = "", AppendOnly(), "\n\n", text
        return gap + text

    def _take_logged(self, event: RunEvent) -> str | None:
        if event.post and event.post.role == "assistant":
            return self.paragraph(event.post.text)
        call = event.call
        if call is None or event.step != self._step:
            return ""
        if call.id == self._call:
            if call.output is None:
                return ""
            if not call.output.raw and self._text.shown.rstrip().endswith(THINK_CLOSE):
                # Reasoning, and then only a tool call.
                self._gap, self._text = "\n\n", AppendOnly()
            return self._spaced(self._text.finish(call.output.raw))
        self._gap = "\n\n" if self._text.shown else self._gap
        self._step, self._text = "", AppendOnly()
        return ""

    def _spaced(self, new: str | None) -> str | None:
        if not new:
            return new
        new, self._gap = self._gap + new, ""
        return new


class Answer:
    def __init__(
        self,
        watcher: RunWatcher,
        signaller: Signaller,
        model: str,
        answered: str | None,
        is_paused: Callable[[], Awaitable[bool]],
    ) -> None:
        """`answered` is the id of a question just answered. What came before it is left out."""
        self._signaller = signaller
        self._answered = answered
        self._is_paused = is_paused
        self._met_pause = asyncio.Event()
        self._watcher = watcher
        run = watcher.state.run
        self._about = {"id": f"chatcmpl-{run}", "created": int(time.time()), "model": model}

    @property
    def paused(self) -> bool:
        """Whether the run was left waiting for a resume."""
        return self._met_pause.is_set() and not self._watcher.state.ended

    async def whole(self) -> dict[str, Json] | ErrorBody:
        content, said = _Content(), ""
        async with aclosing(self._events()) as events:
            async for event in events:
                if isinstance(event, Logged) and event.event.post:
                    said += content.take(event) or ""
        state = self._watcher.state
        said += content.finish(state, paused=self.paused) or ""
        completion = _completion(said, state.usage)
        return _failure(state) or self._about | completion

    async def chunks(self, *, with_usage: bool) -> AsyncIterator[str]:
        yield self._delta({"role": "assistant", "content": ""})
        content = _Content()
        new: str | None = ""
        async with aclosing(self._events()) as events:
            async for event in events:
                if (new := content.take(event)) is None:
                    await self.abandon()
                    break
                if new:
                    yield self._delta({"content": new})
        state = self._watcher.state
        if new is not None and (failure := _failure(state)):
            yield failure.model_dump_json()
        elif new is None or (new := content.finish(state, paused=self.paused)) is None:
            yield _RESTARTED.model_dump_json()
        else:
            if new:
                yield self._delta({"content": new})
            yield self._delta({}, "stop")
            if with_usage:
                yield self._chunk(choices=[], usage=_usage(state.usage))
            yield "[DONE]"

    async def _events(self) -> AsyncGenerator[Logged | TextEvent]:
        """Follow the run until it ends or waits for someone."""
        past = self._answered is not None
        async with self._watching() as events:
            async for event in events:
                awaiting = event.event.awaiting if isinstance(event, Logged) else None
                if past:
                    past = all(each.approval != self._answered for each in awaiting or ())
                    continue
                yield event
                state = self._watcher.state
                if state.awaits_outside and isinstance(event, Logged) and not state.pause_cause:
                    ids = {each.approval for each in awaited_by(state)}
                    if self._answered is None or self._answered not in ids:
                        return

    @asynccontextmanager
    async def _watching(self) -> AsyncIterator[AsyncIterator[Logged | TextEvent]]:
        """Give the run's events until it meets a pause, which its log need not show."""
        if await self._is_paused():
            await self._watcher.catch_up()  # A repeated request's run may have ended.
            self._met_pause.set()
        lookout = asyncio.create_task(self._look_for_pause())
        try:
            async with aclosing(self._watcher.watch(self._met_pause)) as events:
                yield events
        finally:
            lookout.cancel()

    async def _look_for_pause(self) -> None:
        while not self._met_pause.is_set():
            await asyncio.sleep(FRESH_SECONDS)
            if self._watcher.state.pause_cause or await self._is_paused():
                self._met_pause.set()

    async def abandon(self) -> None:
        """Cancel the run, as nobody will read the rest, unless it waits for someone."""
        state = self._watcher.state
        if not (state.ended or state.awaits_outside or self.paused):
            await self._signaller.cancel_and_wait(state.org, state.run)

    def _delta(self, delta: dict[str, str], finish_reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return self._chunk(choices=[choice])

    def _chunk(self, **fields: Json) -> str:
        text = as_text(self._about | {"object": "chat.completion.chunk", **fields})
        # Some clients split lines as Python's `splitlines` does.
        return text.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})


def without_a_run(model: str, text: str) -> dict[str, Json]:
    about = {"id": f"chatcmpl-{token_hex(12)}", "created": int(time.time()), "model": model}
    return about | _completion(text, Usage())


def _completion(text: str, usage: Usage) -> dict[str, Json]:
    message = {"role": "assistant", "content": text}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
    return {"object": "chat.completion", "choices": [choice], "usage": _usage(usage)}


def _notes(state: RunState) -> str:
    """Put files and writes, which the format lacks, in words that the client's history keeps."""
    reply = reply_of(state)
    if reply is None or reply.parsed is not None:
        return ""
    notes = [f"[File {file.name}: /api/v1/files/{file.file}]" for file in reply.files]
    if writes := writes_left_by(state):
        notes.append(f"[{with_what_was_done('This turn was not answered in full', writes)}.]")
    return "\n".join(notes)


def _failure(state: RunState) -> ErrorBody | None:
    if state.status == "succeeded" or not state.ended:
        return None
    writes = writes_left_by(state)
    if state.failure is None:
        message = with_what_was_done(f"The run {state.run} was cancelled", writes)
        return ErrorBody.of(502, "cancelled", message)
    place = f" at '{state.failure.node}'" if state.failure.node else ""
    message = f"The run {state.run} failed{place}: {state.failure.message}"
    return ErrorBody.of(502, state.failure.code, with_what_was_done(message, writes))


def _usage(usage: Usage) -> dict[str, Json]:
    written = {"cache_write_tokens": usage.cache_write_tokens} if usage.cache_write_tokens else {}
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens} | written,
    }
