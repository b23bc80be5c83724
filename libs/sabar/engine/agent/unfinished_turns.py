"""Tell a model about an earlier turn that failed, was stopped or still waits.

Told nothing, it would do the turn's writes again, or answer the stopped request with the next one.
"""

from collections.abc import Iterator

from sabar.blocks.screens import ScreenBlock
from sabar.contracts.conversations import HistorySource
from sabar.contracts.facts import TOP
from sabar.contracts.health import OUTAGE_CODES
from sabar.contracts.limits import Limits
from sabar.contracts.transcript import (
    AssistantMessage,
    ChatMessage,
    TextPart,
    ToolCallPart,
    ToolMessage,
    UserMessage,
)
from sabar.contracts.values import Output, as_text
from sabar.engine.agent.prompts import NO_RESULT, remembered_turn, shortened
from sabar.engine.definition.plan import Plan
from sabar.engine.expressions.lookup import key_lookup_for
from sabar.engine.expressions.placeholders import Renderer, references
from sabar.engine.machine import calls
from sabar.engine.machine.state import RunState, Step
from sabar.engine.machine.views import result_of
from sabar.engine.machine.writes import names_of, writes_of

NO_ANSWER = "[This turn has no answer.]"

_FAILED = "This turn failed before it was finished."
_NOT_SHOWN = "[This message is not shown.]"
_WAITING = "No result yet: this call is waiting for a person. Do not make it again."
_UNDER_WAY = "No result yet: this call is under way. Do not make it again."
_NOT_APPROVED = "This call did not run: the turn ended before anyone approved it."
_NOT_RUN = "This call did not run: the turn ended before it was made."
_WRITE_HEADINGS = {
    "done": "Already done, and not to be done again: ",
    "unknown": "May or may not have been done, and must be checked before another try: ",
}


def note_on(state: RunState, step: Step | None = None) -> str | None:
    """Say how a turn, or a step's pass in it, ended and what it changed.

    None if the turn's own messages say enough. The note follows what was read of a stopped answer.
    """
    how = _FAILED if step and step.id not in state.open else _status_sentence(state)
    if how is None:
        return None
    # What a split's other items wrote says nothing of this one.
    note = f"[{how}]" if step and step.frame != TOP else _with_writes(how, state)
    said = state.partial_reply
    if said and (not step or (step.id == said.step and step.agent and not step.agent.has_answer)):
        return f"{said.text}\n\n{note}"
    return note


def _with_writes(how: str, state: RunState) -> str:
    sentences, writes = [how], writes_of(state)
    for outcome, opening in _WRITE_HEADINGS.items():
        if names := names_of(writes, outcome):
            sentences.append(f"{opening}{names}.")
    if state.ended and not writes:
        sentences.append("It changed nothing.")
    return f"[{' '.join(sentences)}]"


def _status_sentence(state: RunState) -> str | None:
    match state.status:
        case "cancelled":
            return "This turn was stopped before it was finished. Do not resume it unless asked."
        case "failed":
            return _FAILED
        case "succeeded" if state.writes.before_failure:
            return "A step of this turn failed."
        case "succeeded":
            is_silent = state.writes and not (result_of(state).last_output or "").strip()
            return "This turn has no answer." if is_silent else None
    kinds = {kind for step in state.running for kind in asked_of_people(step)}
    if kinds & {"tool", "step"}:
        return "This is waiting for approval."
    return None if kinds == {"question"} and not state.writes else "This turn is still under way."


def assistant_message(*texts: str | None) -> tuple[AssistantMessage, ...]:
    """Join texts into one message of the assistant, or into none if all are empty."""
    text = "\n\n".join(filter(None, texts))
    return (AssistantMessage(parts=(TextPart(text=text),)),) if text else ()


def with_note(turn: tuple[ChatMessage, ...], note: str | None) -> tuple[ChatMessage, ...]:
    """End a turn on the assistant's side, so that no provider joins it to the next message."""
    last = turn[-1]
    if isinstance(last, AssistantMessage) and last.text.strip() and not last.tool_calls:
        return (*turn[:-1], *assistant_message(last.text, note)) if note else turn
    return (*turn, *assistant_message(note or NO_ANSWER))


def must_be_remembered(state: RunState) -> bool:
    """Whether later turns must hear of a failed one, though its message could fail them too."""
    return bool(state.writes) or state.writes.asked_approval


def must_pass_be_remembered(state: RunState, step: Step) -> bool:
    """True if a failed pass must be remembered, since it called a tool or its run wrote."""
    return _has_called(step) or (step.frame == TOP and must_be_remembered(state))


def unfinished_pass(state: RunState, step: Step) -> tuple[ChatMessage, ...]:
    """Return the pass as its memory keeps it, with a result for each call that has none."""
    assert step.agent is not None
    first, *rest = remembered_turn(step.agent)
    assert isinstance(first, UserMessage)
    failed = state.status == "failed" or step.id not in state.open
    if failed and not _has_called(step):
        return (shortened(first),)
    return first, *rest, *(result for _, result in _open_calls(state, step))


def tool_writes(state: RunState, agent: str) -> Iterator[ChatMessage]:
    """The writes that an agent asked for in a turn, as its calls and their results.

    Only that agent is given them: another may not be meant to see what its tools return.
    """
    pairs = [(each.call, each.result) for each in state.writes.by_tools if each.agent == agent]
    for step in (state.steps[id_] for id_ in state.open):
        if step.node == agent and step.agent and step.id in state.writes.open:
            pairs.append(next(_open_calls(state, step)))
    for call, result in pairs:
        yield from (AssistantMessage(parts=(call,)), result)


def unreached_memories(state: RunState, plan: Plan, limits: Limits) -> Iterator[HistorySource]:
    """The memories that a chat turn would have used, where its start says under which key."""
    origin = state.origin
    assert origin is not None
    assert origin.turn is not None
    agents = (plan.nodes[id_].node for id_ in plan.downstream(origin.trigger))
    linked = {id_ for node in agents for id_ in node.uses.get("memory", ())}
    renderer = Renderer(key_lookup_for(state, state.steps[origin.trigger]), limits)
    for id_ in sorted(linked.difference(state.memories)):
        written = plan.nodes[id_].node.settings.get("key")
        if written is None:
            yield HistorySource(memory=id_, key=origin.turn.conversation, window=0)
        elif all(each.root == "event" for each in references(written)):
            yield HistorySource(memory=id_, key=as_text(renderer.value(written)), window=0)


def chat_message(state: RunState, plan: Plan) -> UserMessage:
    """The message of a turn that no agent took, unless a guardrail stands between the two."""
    assert state.origin is not None
    screened = any(isinstance(each.block, ScreenBlock) for each in plan.nodes.values())
    text = _NOT_SHOWN if screened else Output.of(state.origin.event.get("body")).raw
    masks = state.origin.masking.table if state.origin.masking else None
    return shortened(UserMessage(parts=(TextPart(text=text),), masks=masks))


def waits_outside(step: Step) -> bool:
    """Whether a step waits for a person, a connection, a function or a child run.

    An outage does not count: the next pass would meet it too, and they would lose their order.
    """
    if step.hold:
        return not step.awaits_outage
    return step.call is not None and calls.waits_outside(step.call)


def asked_of_people(step: Step) -> frozenset[str]:
    """The kinds of request that a step, or its child run, waits on."""
    if isinstance(step.call, calls.PersonCall):
        return frozenset({step.call.ask.kind})
    asked = (each.kind for each in step.awaiting if each.code not in OUTAGE_CODES)
    return frozenset(asked) - {"function"}


def _open_calls(state: RunState, step: Step) -> Iterator[tuple[ToolCallPart, ToolMessage]]:
    assert step.agent is not None
    asks = isinstance(step.call, calls.PersonCall)
    if not state.ended and step.id in state.open:
        first = later = _WAITING if asked_of_people(step) else _UNDER_WAY
    elif _call_was_sent(step):
        first, later = NO_RESULT, _NOT_RUN
    else:
        first, later = _NOT_APPROVED if asks else _NOT_RUN, _NOT_RUN
    for index, call in enumerate(step.agent.open_calls):
        text = later if index else first
        error = text == NO_RESULT
        yield call, ToolMessage(call_id=call.id, name=call.name, text=text, is_error=error)


def _has_called(step: Step) -> bool:
    return bool(step.agent and step.agent.tool_calls) or _call_was_sent(step)


def _call_was_sent(step: Step) -> bool:
    is_due = step.agent and step.agent.open_calls and not (step.agent.unread or step.screening)
    return bool(is_due and step.tries.attempts)
