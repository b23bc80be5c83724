"""Turn a run's log into the events and the steps that people see."""

from contextlib import suppress
from datetime import datetime
from typing import assert_never

from sabar.contracts import facts as f
from sabar.contracts.base import Json
from sabar.contracts.channels import RECEIVE
from sabar.contracts.failures import OUTCOME_UNKNOWN, THROTTLED, Failure, SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.pauses import HELD_FOR_PAUSE
from sabar.contracts.runs import (
    CallView,
    EventType,
    Post,
    RunError,
    RunEvent,
    StepStatus,
    StepView,
)
from sabar.contracts.transcript import Usage
from sabar.contracts.values import Output, parse_json
from sabar.contracts.voice_notes import VoiceNote
from sabar.contracts.workflow import DEFAULT_PORT
from sabar.engine.agent.tool_outputs import with_parsed
from sabar.engine.machine import calls
from sabar.engine.machine.fold import apply
from sabar.engine.machine.state import RunState, Step
from sabar.engine.machine.views import as_datetime

_SHOWN_OF_ASKS = {"kind", "tool", "effect", "message", "arguments"}
_THROTTLED = Failure(code=THROTTLED, message="The connection's limit held this call back")
_RUN_EVENTS: dict[str, EventType] = {
    "run_retried": "run.retried",
    "run_paused": "run.paused",
    "run_resumed": "run.resumed",
}
_CUT_OFF = Failure(code="cancelled", message="The run failed while this call was under way")


class History:
    """Reads facts in order. Each gives events, and moves the view of the steps on."""

    def __init__(self, state: RunState, *, keeps_closed: bool = True) -> None:
        """Without `keeps_closed`, a closed frame's steps are forgotten, as the state does."""
        self.state = state
        self._keeps_closed = keeps_closed
        self._steps: dict[str, StepView] = {}
        self._calls: dict[str, list[CallView]] = {}
        self._events: list[RunEvent] = []

    def steps(self) -> list[StepView]:
        return [self._view(step) for step in self._steps]

    def _view(self, step_id: str) -> StepView:
        step, made = self._steps[step_id], tuple(self._calls[step_id])
        usage = sum((call.usage for call in made if call.usage), Usage())
        status = "cancelled" if step.status == "running" and self.state.ended else step.status
        return step.model_copy(update={"calls": made, "usage": usage, "status": status})

    def _forget(self, step_id: str) -> None:
        del self._steps[step_id], self._calls[step_id]

    def read(self, fact: f.Fact) -> list[RunEvent]:
        self._events = []
        at, after = as_datetime(fact.at), apply(self.state, fact)
        match fact:
            case f.RunStarted():
                self._read_start(fact, at)
            case f.MessageReceived():
                assert after.origin is not None
                self._update_step(fact.step, input=after.origin.event)
            case f.VoiceNoteAdvanced():
                heard = None if fact.note.transcript is None else Output(raw=fact.note.transcript)
                self._end_call(self.state.steps[fact.step], at, heard, fact.failure)
            case _ if not isinstance(fact, f.StepFact | f.RunEnded):
                self._read_run_fact(fact, at)
            case f.RunEnded():
                self._keep_partial_reply(fact.partial_reply)
                self._emit("run.ended", at, status=fact.status, error=RunError.of(fact.failure))
            case f.StepStarted():
                self._begin_step(fact.step, fact.node, fact.type, at, frame=fact.frame)
                self._emit("step.started", at, fact.step)
            case f.StepSkipped():
                self._begin_step(fact.step, fact.node, fact.type, at, frame=fact.frame)
                self._end_step(fact.step, at, "skipped")
            case f.CallSent():
                self._read_sent(after.steps[fact.step], fact, at)
            case _:
                self._read_call(self.state.steps[fact.step], fact, at)
                self._read_screening(self.state.steps[fact.step], fact, at)
                self._read_progress(self.state.steps[fact.step], fact, at)
        self._forget_closed(fact)
        self.state = after
        return self._events

    def _read_run_fact(self, fact: f.Fact, at: datetime) -> None:
        if event := _RUN_EVENTS.get(fact.kind):
            self._emit(event, at)
        for each in fact.steps if isinstance(fact, f.RunInherited) else ():
            self._end_call(self.state.steps[each.step], at, None, _CUT_OFF)

    def _forget_closed(self, fact: f.Fact) -> None:
        if isinstance(fact, f.FrameClosed) and not self._keeps_closed:
            for step_id in self.state.frames[fact.step, fact.index].steps:
                self._forget(step_id)

    def _read_start(self, fact: f.RunStarted, at: datetime) -> None:
        self._emit("run.started", at)
        trigger, event = fact.origin.trigger, fact.origin.event
        self._begin_step(trigger, trigger, fact.type, at, event)
        if fact.origin.incoming:
            self._emit("step.started", at, trigger)
            return
        reused = fact.origin.fork is not None and trigger in fact.origin.fork.steps
        body = Output.of(event.get("body"))
        self._end_step(trigger, at, "succeeded", body, None, (DEFAULT_PORT,), reused)

    def _keep_partial_reply(self, said: Post | None) -> None:
        if said and self._calls[said.step][-1].ended_at is None:
            self._update_call(self.state.steps[said.step], output=Output(raw=said.text))

    def _read_call(self, step: Step, fact: f.StepFact, at: datetime) -> None:
        match fact:
            case f.ModelReplied():
                self._read_reply(step, fact, at)
            case f.CallDeferred():
                call = self._update_call(step, child=fact.child)
                self._emit(
                    "call.waiting",
                    at,
                    step.id,
                    call=call,
                    awaiting=fact.awaiting,
                    paused=fact.paused,
                )
            case f.PersonDecided():
                self._end_call(step, at, Output.of(fact.verdict.model_dump(mode="json")), None)
            case f.CallCharged():
                child = fact.child or self._calls[step.id][-1].child
                self._update_call(step, usage=fact.usage, child=child)
            case f.ToolsListed():
                names = [offer.name or fact.node for offer in fact.offers]
                self._end_call(step, at, Output.of(names), None)
            case f.DocumentRead():
                read = fact.document
                about = {"characters": len(read.text or ""), "problem": read.problem or None}
                self._end_call(step, at, None if fact.failure else Output.of(about), fact.failure)
            case f.ModelSwitched():
                self._end_call(step, at, None, fact.failure)
            case f.ToolReturned():
                if not isinstance(step.call, calls.ActionCall):
                    # The server refused the tool call, or a person settled it.
                    self._begin_call(step, at, _tool_call_view(step))
                self._end_call(step, at, fact.output and with_parsed(fact.output), fact.failure)

    def _read_reply(self, step: Step, fact: f.ModelReplied, at: datetime) -> None:
        reply = fact.reply
        self._update_call(step, usage=reply.usage)
        said = Output(raw=reply.message.text, citations=reply.citations)
        self._end_call(step, at, None if step.agent and step.agent.quiet else said, None)
        for node, hosted in zip(fact.hosted_nodes, reply.hosted_calls, strict=True):
            call = CallView(id=None, kind="tool", name=node, input=hosted.input, started_at=at)
            self._calls[step.id].append(call)
            self._emit("call.started", at, step.id, call=call)
            self._end_call(step, at, hosted.output, None)

    def _read_screening(self, step: Step, fact: f.StepFact, at: datetime) -> None:
        match fact:
            case f.QuestionsRaised() | f.QuestionAnswered():
                self._end_call(step, at, None, None)
            case f.QuestionFailed():
                self._end_call(step, at, None, fact.failure)
            case f.ScreeningEnded():
                flags = fact.model_dump(mode="json", include={"masked", "blocked"})
                found = {name: each for name, each in flags.items() if each}
                self._end_call(step, at, Output.of(found) if found else None, fact.failure)
            case f.PassScreened() | f.PassRevised() if fact.instructions is not None:
                sent = {"instructions": fact.instructions}
                if isinstance(fact, f.PassScreened) and not (step.agent and step.agent.screened):
                    sent["message"] = fact.messages[0].text
                self._update_step(step.id, input=self._steps[step.id].input | sent)

    def _update_call(self, step: Step, **changes: Json) -> CallView:
        made = self._calls[step.id]
        made[-1] = made[-1].model_copy(update=changes)
        return made[-1]

    def _read_progress(self, step: Step, fact: f.StepFact, at: datetime) -> None:
        match fact:
            case f.PassStarted():
                given = {"instructions": fact.instructions, "message": fact.message.text}
                counts = {"images": len(fact.message.images), "history": len(fact.history)}
                self._update_step(step.id, input=given | {k: n for k, n in counts.items() if n})
            case f.HistoryAsked() if fact.queued:
                self._emit("step.queued", at, step.id)
            case f.StepSlept() if fact.reason != "yielded":
                self._end_call(
                    step, at, None, HELD_FOR_PAUSE if fact.reason == "paused" else _THROTTLED
                )
                self._emit("step.waiting", at, step.id, until=as_datetime(fact.until))
            case f.StepHeld():
                self._end_call(step, at, None, fact.failure)
                until = as_datetime(fact.until) if fact.until else None
                self._emit("step.waiting", at, step.id, awaiting=fact.awaiting, until=until)
            case f.StepPaused():
                self._end_call(step, at, None, fact.failure)
                error, until = RunError.of(fact.failure), as_datetime(fact.until)
                self._emit("step.paused", at, step.id, error=error, until=until)
            case f.Posted():
                post = Post(step=step.id, role=fact.role, text=fact.text)
                self._emit("chat.posted", at, step.id, post=post)
            case f.Scored():
                reason = next(iter(fact.scores.values())).reason if step.call else ""
                self._end_call(step, at, None, Failure(code="judge_failed", message=reason))
                self._update_step(step.id, scores=self._steps[step.id].scores | fact.scores)
            case f.StepResumed():
                self._update_step(step.id, status="running", error=None, ended_at=None)
                self._emit("step.resumed", at, step.id)
            case f.StepEnded():
                self._end_call(step, at, None if fact.failure else fact.output, fact.failure)
                status: StepStatus = "failed" if fact.failure else "succeeded"
                self._end_step(
                    step.id, at, status, fact.output, fact.failure, fact.ports, fact.reused
                )

    def _read_sent(self, step: Step, sent: f.CallSent, at: datetime) -> None:
        """Show the call that `step` now awaits."""
        call = step.call
        assert call is not None
        if (shown := _call_view(step, call)) is None:
            return
        if sent.simulated and isinstance(self.state.steps[step.id].call, calls.WorkerCall):
            self._update_call(step, simulated=True)  # It was sent as a read, and refused.
            return
        if isinstance(call, calls.PersonCall):
            # Only a write in doubt is still open when a person is asked.
            self._end_call(step, at, None, Failure(code=OUTCOME_UNKNOWN, message=call.ask.message))
        elif shown["kind"] == "action" and not (step.agent or _is_receiving(step, call)):
            self._update_step(step.id, input=shown["input"])
        name = call.name if isinstance(call, calls.ActionCall) else call.node
        shown |= {"id": call.id, "attempt": call.attempt, "name": name, "model": sent.model}
        view = self._begin_call(step, at, shown | {"simulated": sent.simulated})
        if isinstance(call, calls.FunctionCall):
            until = as_datetime(call.sent_at + call.timeout)
            self._emit("call.waiting", at, step.id, call=view, until=until)

    def _begin_call(self, step: Step, at: datetime, shown: dict[str, Json]) -> CallView:
        view = CallView(id=None, kind=shown["kind"], started_at=at).model_copy(update=shown)
        self._calls[step.id].append(view)
        self._emit("call.started", at, step.id, call=view)
        return view

    def _end_call(
        self,
        step: Step,
        at: datetime,
        output: Output | None,
        failure: Failure | None,
    ) -> None:
        made = self._calls[step.id]
        if made and made[-1].ended_at is None:
            call = self._update_call(step, output=output, error=RunError.of(failure), ended_at=at)
            self._emit("call.ended", at, step.id, call=call)

    def _begin_step(
        self,
        step: str,
        node: str,
        kind: str,
        at: datetime,
        given: Json = None,
        frame: f.FrameId = f.TOP,
    ) -> None:
        self._calls[step] = []
        place: dict[str, Json] = {} if frame == f.TOP else {"parent": frame[0], "index": frame[1]}
        self._steps[step] = StepView(
            id=step, node=node, type=kind, status="running", input=given, started_at=at, **place
        )

    def _end_step(
        self,
        step: str,
        at: datetime,
        status: StepStatus,
        output: Output | None = None,
        failure: Failure | None = None,
        ports: tuple[str, ...] = (),
        reused: bool = False,
    ) -> None:
        error = RunError.of(failure)
        changes = {"status": status, "output": output, "error": error, "ports": ports}
        self._update_step(step, ended_at=at, reused=reused, **changes)
        self._emit("step.ended", at, step, reused=reused, **changes)

    def _update_step(self, step: str, /, **changes: Json) -> None:
        self._steps[step] = self._steps[step].model_copy(update=changes)

    def _emit(
        self, kind: EventType, at: datetime, step: str | None = None, /, **more: Json
    ) -> None:
        node = self._steps[step].node if step else None
        self._events.append(RunEvent(type=kind, at=at, step=step, node=node, **more))


def _is_receiving(step: Step, call: calls.Call) -> bool:
    begins = isinstance(call, calls.ActionCall) and call.action.type == RECEIVE
    return begins or isinstance(step.work, VoiceNote)


def _call_view(step: Step, call: calls.Call) -> dict[str, Json] | None:
    """The fields of a `CallView` that depend on the call's kind. None if it is not shown."""
    match call:
        case calls.ModelCall():
            return {"kind": "model"}
        case calls.MemoryCall():
            return None
        case calls.ScreeningCall() | calls.GuardrailModelCall():
            return {"kind": "guardrail"}
        case calls.ListingCall():
            return {"kind": "listing"}
        case calls.ReadingCall():
            assert step.agent is not None
            return {"kind": "action", "input": {"document": step.agent.unread[0].name}}
        case calls.PersonCall():
            return {"kind": "person", "input": call.ask.model_dump(include=_SHOWN_OF_ASKS)}
        case calls.ActionCall() if step.agent:
            return _tool_call_view(step)
        case calls.ActionCall(action=action):
            given = action.settings if action.arguments is None else action.arguments
            return {"kind": "action", "input": given}
        case _:
            assert_never(call)


def _tool_call_view(step: Step) -> dict[str, Json]:
    assert step.agent is not None
    asked, approval = step.agent.open_calls[0], step.tries.approval
    given = approval.arguments if approval and approval.edited else _arguments(asked.arguments)
    return {"kind": "tool", "name": asked.name, "input": given}


def _arguments(text: str) -> Json:
    with suppress(SabarError):
        return parse_json(text, Limits(), "The arguments")
    return text
