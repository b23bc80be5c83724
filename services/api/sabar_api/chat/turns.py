"""A run as its chat shows it. What is not copied here never reaches the page."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sabar.contracts.approvals import ApprovalRequest, ApprovalStatus, AskKind
from sabar.contracts.base import Contract, Json
from sabar.contracts.failures import OUTCOME_UNKNOWN, SabarError
from sabar.contracts.runs import CallView, RunEvent, RunStatus, TextEvent, Write
from sabar.contracts.values import Citation, FileRef, Output
from sabar.engine.definition.plan import Plan
from sabar.engine.machine.history import History
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import awaited_by, partial_reply_of, reply_of, writes_left_by
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.runs.approval_decisions import may_decide
from sabar.runtime.runs.live_text import gives_the_answer
from sabar.runtime.runs.watcher import Logged, Watchers
from sabar.runtime.storage.approvals import Approvals
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.workflows import Workflows
from sabar_api.chat.guests import Guest

ToolStatus = Literal["running", "done", "failed", "unknown"]


class ChatPost(Contract):
    type: Literal["post"]
    role: Literal["assistant", "user"]
    text: str


class ChatToolUse(Contract):
    type: Literal["tool"]
    name: str
    status: ToolStatus
    """`unknown` for a write that may or may not have been done."""


class ChatRequest(Contract):
    type: Literal["request"]
    id: str
    kind: AskKind
    status: ApprovalStatus
    tool: str | None
    expires_at: datetime
    yours: bool
    """The reader may decide it. Only then has it the fields below."""
    message: str = ""
    arguments: Json = None
    original_arguments: Json = None
    """What was asked for, if `arguments` were edited."""
    choices: tuple[str, ...] = ()


ChatPart = ChatPost | ChatToolUse | ChatRequest


class ChatProgress(Contract):
    """All that has come of a message so far."""

    type: Literal["progress"]
    status: RunStatus
    parts: tuple[ChatPart, ...]
    reply: str | None
    files: tuple[FileRef, ...]
    citations: tuple[Citation, ...]
    partial_reply: str | None = None
    """What had been streamed of the answer when it was stopped."""
    writes: tuple[Write, ...] = ()
    """What a turn that failed or was stopped had already done."""
    awaits_connection: bool = False
    """It waits until someone reconnects a service. Which one is not the guest's to know."""
    paused: bool = False
    """It waits until a workflow is resumed. Why that is paused is not the guest's to know."""


class ChatText(Contract):
    """A piece of the answer. With `offset` 0, it replaces the pieces before it."""

    type: Literal["text"]
    offset: int
    text: str


class ChatTurn(Contract):
    run_id: str
    message: str
    attachments: tuple[FileRef, ...]
    progress: ChatProgress


def shown_request(guest: Guest, request: ApprovalRequest, *, ended: bool = False) -> ChatRequest:
    """Copy from an approval request what this guest may see."""
    verdict, yours = request.verdict, may_decide(guest.actor, request)
    details: dict[str, Json] = {}
    # The message of an `outcome` is the failure's own, and its arguments may be a step's settings.
    if yours and request.kind != "outcome":
        details = request.model_dump(include={"message", "choices", "arguments"})
        if verdict and verdict.edited:
            details |= {"arguments": verdict.arguments, "original_arguments": request.arguments}
    return ChatRequest(
        type="request",
        status="withdrawn" if ended and request.status == "pending" else request.status,
        yours=yours,
        **request.model_dump(include={"id", "kind", "tool", "expires_at"}),
        **details,
    )


@dataclass
class _Remark:
    """What a model said. If its step makes another call, this was not the step's answer."""

    step: str
    text: str
    precedes_call: bool = False


class TurnReader:
    """Read one run's log as the parts that its chat page shows, and follow it as it grows."""

    def __init__(
        self, log: RunLog, workflows: Workflows, approvals: Approvals, guest: Guest, run: str
    ) -> None:
        self._log = log
        self._workflows = workflows
        self._approvals = approvals
        self._guest = guest
        self._run = run
        self._state = RunState(guest.org, run)
        self._seq = 0
        # A request is kept as its id: its status is read when it is shown.
        self._parts: list[ChatPost | ChatToolUse | _Remark | str] = []
        self._remarks: dict[str, _Remark] = {}
        self._plan: Plan | None = None
        self._tools: dict[str, tuple[str | None, int]] = {}

    async def load(self) -> ChatProgress:
        history = History(self._state, keeps_closed=False)
        async for commit in self._log.read(self._guest.org, self._run):
            self._seq = commit.seq
            for fact in commit.facts:
                for event in history.read(fact):
                    self._read(event)
        self._state = history.state
        return await self._progress()

    async def follow(
        self, shown: ChatProgress, watchers: Watchers, stop: asyncio.Event
    ) -> AsyncGenerator[ChatProgress | ChatText]:
        """Yield what comes after `shown`, which `load` gave, until the end or `stop`."""
        if self._state.ended:
            return
        watcher = watchers.open(self._guest.org, self._run, (self._seq + 1, -1))
        async with aclosing(watcher.watch(stop)) as watched:
            async for each in watched:
                if isinstance(each, TextEvent) and each.answer:
                    yield ChatText(type="text", offset=each.offset, text=each.text)
                elif isinstance(each, Logged):
                    self._state, changed = watcher.state, self._read(each.event)
                    if self._state.ended and each.event.type != "run.ended":
                        continue  # The end is shown once, after the rest of its commit.
                    if changed or self._state.shown_status != shown.status:
                        shown = await retry_on_outage(self._progress)
                        yield shown

    def _read(self, event: RunEvent) -> bool:
        """Take in an event, and say whether the page has something new to show."""
        remarked = self._read_remark(event)
        return self._read_part(event) or remarked

    def _read_remark(self, event: RunEvent) -> bool:
        step, call = event.step or "", event.call
        if call and call.kind == "model" and call.output and call.output.raw.strip():
            self._remarks[step] = _Remark(step, call.output.raw)
            self._parts.append(self._remarks[step])
        # A tool that the provider ran is logged after the reply, and has no id.
        elif call and call.id and event.type == "call.started" and step in self._remarks:
            self._remarks.pop(step).precedes_call = True
            return True
        return False

    async def _is_shown(self, remark: _Remark) -> bool:
        """Whether a remark is the answering agent's, as only its words are streamed to the page."""
        state = self._state
        if not (remark.precedes_call and state.origin and remark.step in state.steps):
            return False
        self._plan = self._plan or await self._workflows.plan(state.org, state.origin.definition)
        return gives_the_answer(self._plan, state, state.steps[remark.step])

    def _read_part(self, event: RunEvent) -> bool:
        step, call = event.step or "", event.call
        if event.post:
            self._parts.append(ChatPost(type="post", role=event.post.role, text=event.post.text))
        elif event.awaiting is not None:
            asks = [each.approval for each in event.awaiting if each.approval]
            self._parts += [each for each in asks if each not in self._parts]
        elif call and call.kind == "tool" and call.name and event.type != "call.waiting":
            known, at = self._tools.get(step, (None, len(self._parts)))
            if event.type == "call.started" and (call.id is None or call.id != known):
                at = len(self._parts)
            self._tools[step] = call.id, at
            use = ChatToolUse(type="tool", name=call.name, status=_status_of(call))
            self._parts[at : at + 1] = [use]
        else:
            is_news = event.type in ("run.paused", "run.resumed")
            return is_news or (call is not None and call.kind == "person")
        return True

    async def _progress(self) -> ChatProgress:
        guest, state = self._guest, self._state
        parts: list[ChatPart] = []
        writes = writes_left_by(state)
        doubtful = {each.name for each in writes if each.outcome == "unknown"}
        for part in self._parts:
            if isinstance(part, _Remark):
                if await self._is_shown(part):
                    parts.append(ChatPost(type="post", role="assistant", text=part.text))
                continue
            if isinstance(part, ChatToolUse) and part.status != "done" and part.name in doubtful:
                parts.append(part.model_copy(update={"status": "unknown"}))
                continue
            if not isinstance(part, str):
                parts.append(part)
                continue
            request = await self._approvals.get(guest.org, part)
            shown = shown_request(guest, request, ended=state.ended)
            if shown.yours:
                # It shows its message itself.
                _drop_post(parts, shown.message)
            parts.append(shown)
        reply = reply_of(state) or Output()
        if parts[-1:] == [ChatPost(type="post", role="assistant", text=reply.raw)]:
            parts.pop()
        citations = reply.citations
        if guest.actor.kind == "visitor":
            # A passage was quoted to them. The whole document was not published.
            citations = tuple(each.model_copy(update={"file": None}) for each in citations)
        return ChatProgress(
            type="progress",
            status=state.shown_status,
            parts=tuple(parts),
            reply=reply.raw or None,
            files=reply.files,
            citations=citations,
            partial_reply=partial_reply_of(state),
            writes=writes,
            awaits_connection=any(each.connection for each in awaited_by(state)),
            paused=await self._is_paused(),
        )

    async def _is_paused(self) -> bool:
        if self._state.ended or self._state.pause_cause:
            return not self._state.ended
        return await self._workflows.is_paused(self._guest.org, self._guest.release.name)


class GuestTurns:
    """Open the turns of a guest's own conversations."""

    def __init__(
        self, summaries: Summaries, log: RunLog, workflows: Workflows, approvals: Approvals
    ) -> None:
        self._summaries = summaries
        self._log = log
        self._workflows = workflows
        self._approvals = approvals

    def reader(self, guest: Guest, run: str) -> TurnReader:
        return TurnReader(self._log, self._workflows, self._approvals, guest, run)

    async def owns(self, guest: Guest, run: str) -> bool:
        """Whether a run is a turn of this guest's. A draft's run never is, whoever sent it."""
        with suppress(SabarError):
            summary = await self._summaries.get(guest.org, run)
            is_turn = summary.version is not None and summary.workflow == guest.release.name
            return is_turn and (summary.conversation or "").startswith(guest.prefix)
        return False


def _status_of(call: CallView) -> ToolStatus:
    if call.error:
        return "unknown" if call.error.code == OUTCOME_UNKNOWN else "failed"
    return "done" if call.ended_at else "running"


def _drop_post(parts: list[ChatPart], text: str) -> None:
    post = ChatPost(type="post", role="assistant", text=text)
    if found := [at for at, part in enumerate(parts) if part == post]:
        del parts[found[-1]]
