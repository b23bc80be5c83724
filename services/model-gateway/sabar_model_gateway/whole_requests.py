"""Restore what an abridged call leaves out: from this replica's memory, or else from the log.

Nothing is trusted for being in a cache. A request is used only if it has the call's digests.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter

from cachetools import TTLCache
from pydantic_core import to_json

from sabar.contracts.messages import Abridgement, CallModel
from sabar.contracts.transcript import ChatMessage, ModelRequest, ToolSpec
from sabar.engine.agent.fingerprints import digest_of, fingerprints, of_transcript, size_of
from sabar.engine.machine.commands import tool_specs
from sabar.engine.machine.state import RunState
from sabar.runtime.security.decision_links import without_decision_tokens
from sabar.runtime.storage.local_locks import LocalLocks
from sabar.runtime.storage.run_log import Head, RunLog
from sabar.runtime.storage.workflows import Workflows

TRANSCRIPT_BYTES = 64 * 1024 * 1024
_HEAD_BYTES = 32 * 1024 * 1024
_TOOL_BYTES = 16 * 1024 * 1024
_KEPT_SECONDS = 900
"""One of many replicas can wait minutes for its next call of a slow pass."""
_EXPIRY_SECONDS = 60
_OBJECT_BYTES = 2048
"""What a message or a tool takes besides its text."""

_RunKey = tuple[str, str, float]
"""The organisation, the run, and when it started: an erased run's id can be used again."""


@dataclass(frozen=True, slots=True)
class _Transcript:
    instructions: str
    messages: tuple[ChatMessage, ...]
    weight: int


@dataclass(frozen=True, slots=True)
class _Tools:
    specs: tuple[ToolSpec, ...]
    weight: int


def _head_weight(head: Head) -> int:
    # Capped, so that a very long run stays cached: folding it for each call would be quadratic.
    return min(head.size + 4 * _OBJECT_BYTES, _HEAD_BYTES // 8)


class WholeRequests:
    def __init__(self, log: RunLog, workflows: Workflows, capacity: int = TRANSCRIPT_BYTES) -> None:
        self._log = log
        self._workflows = workflows
        weight = attrgetter("weight")
        self._transcripts: TTLCache[tuple[_RunKey, str], _Transcript] = TTLCache(
            capacity, _KEPT_SECONDS, getsizeof=weight
        )
        self._tools: TTLCache[tuple[str, str], _Tools] = TTLCache(
            _TOOL_BYTES, _KEPT_SECONDS, getsizeof=weight
        )
        self._heads: TTLCache[_RunKey, Head] = TTLCache(
            _HEAD_BYTES, _KEPT_SECONDS, getsizeof=_head_weight
        )
        self._readers = LocalLocks()

    async def expire(self) -> None:
        """Forget runs' text in time, even on a replica that gets no more calls."""
        while True:
            await asyncio.sleep(_EXPIRY_SECONDS)
            for cache in (self._transcripts, self._tools, self._heads):
                cache.expire()

    @property
    def transcript_bytes(self) -> float:
        return self._transcripts.currsize

    async def restored(self, command: CallModel, about: Abridgement) -> ModelRequest | None:
        """None if the log does not give this request, as when the run has gone on without it."""
        run = command.org, command.run, about.run_started_at
        known = self._transcripts.get((run, command.step))
        said = _with_carried(known, command.request, about)
        tools = self._tools.get((command.org, about.tools)) if about.tools else _Tools((), 0)
        if said is None or tools is None:
            state = await self._state_at(run, command.seq)
            said = said or _logged(known, state, command.step, about)
            tools = tools or await self._planned_tools(state, command.step, about)
        if said is None or tools is None:
            self._heads.pop(run, None)
            return None
        with suppress(ValueError):  # It is larger than its cache.
            self._transcripts[run, command.step] = said
        if about.tools:
            with suppress(ValueError):
                self._tools[command.org, about.tools] = tools
        whole = {"instructions": said.instructions, "messages": said.messages, "tools": tools.specs}
        return command.request.model_copy(update=whole)

    def forget(self, command: CallModel, about: Abridgement) -> None:
        """Drop a pass that has its answer."""
        run = command.org, command.run, about.run_started_at
        self._transcripts.pop((run, command.step), None)
        head = self._heads.get(run)
        # In a split or a loop, the next passes would each read the log from its start.
        if head is not None and len(head.state.frames) <= 1:
            del self._heads[run]

    async def _state_at(self, run: _RunKey, seq: int) -> RunState:
        """Read the commits that this replica has not seen. A run's passes share them."""
        async with self._readers.of(run):
            head = self._heads.get(run) or Head(RunState(run[0], run[1]))
            if head.seq < seq:
                head = self._heads[run] = await self._log.reach(head, seq)
            return head.state

    async def _planned_tools(
        self, state: RunState, step_id: str, about: Abridgement
    ) -> _Tools | None:
        step = state.steps.get(step_id)
        if not (state.origin and step and step.agent):
            return None
        plan = await self._workflows.plan(state.org, state.origin.definition)
        specs = tool_specs(plan, step, step.agent)
        parts = fingerprints(specs)
        if digest_of(parts) != about.tools:
            return None
        # A workflow's own text has not been through the bus, which blanks decision links.
        blanked = (without_decision_tokens(each.model_dump_json().encode()) for each in specs)
        weight = 10 * size_of(parts) + _OBJECT_BYTES * len(specs)
        return _Tools(tuple(map(ToolSpec.model_validate_json, blanked)), weight)


def _with_carried(
    known: _Transcript | None, carried: ModelRequest, about: Abridgement
) -> _Transcript | None:
    if about.omitted == 0:
        return _checked(known, carried.instructions, carried.messages, about)
    if known is None or len(known.messages) < about.omitted - 1:
        return None
    messages = known.messages[: about.omitted - 1] + carried.messages
    return _checked(None, known.instructions, messages, about)


def _logged(
    known: _Transcript | None, state: RunState, step_id: str, about: Abridgement
) -> _Transcript | None:
    step = state.steps.get(step_id)
    if not (agent := step and step.agent):
        return None
    said = _checked(known, agent.instructions, agent.history + agent.transcript, about)
    return None if said is None or _has_decision_link(said, known) else said


def _has_decision_link(said: _Transcript, known: _Transcript | None) -> bool:
    """The first release logged such links whole. Only a call that goes over the bus is blanked."""
    seen = set(map(id, known.messages)) if known else set()
    content = to_json(
        [said.instructions, *(each for each in said.messages if id(each) not in seen)]
    )
    return without_decision_tokens(content) != content


def _checked(
    known: _Transcript | None,
    instructions: str,
    messages: tuple[ChatMessage, ...],
    about: Abridgement,
) -> _Transcript | None:
    """Check the digest. Messages that are known stay the same objects, with their encodings."""
    parts = of_transcript(instructions, messages)
    if digest_of(parts) != about.transcript:
        return None
    if known is not None:
        pairs = zip(fingerprints(known.messages), parts[1:], strict=False)
        same = next((at for at, (old, new) in enumerate(pairs) if old != new), len(messages))
        messages = (kept := known.messages[:same]) + messages[len(kept) :]
    # The text, its encoding for the provider, and room for wide characters or a second wire.
    return _Transcript(instructions, messages, 3 * size_of(parts) + _OBJECT_BYTES * len(messages))
