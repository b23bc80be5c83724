"""Build the commands for the calls that a run awaits. They follow from the log, unstored."""

from typing import assert_never

from sabar.blocks.base import AgentBlock
from sabar.contracts.base import Json
from sabar.contracts.budgets import Payer
from sabar.contracts.messages import (
    AskPerson,
    CallContext,
    CallModel,
    RememberTurn,
    RunAction,
    ScreenText,
)
from sabar.contracts.subjects import Queue
from sabar.contracts.transcript import HostedTool, ModelRequest, TextPart, ToolSpec, UserMessage
from sabar.engine.agent.prompts import remembered_turn
from sabar.engine.agent.toolbox import Tool
from sabar.engine.definition.plan import Plan
from sabar.engine.evaluation.trials import trial_for_child
from sabar.engine.expressions.user_reads import speaker_for_child
from sabar.engine.forks.memory import history_scope_of
from sabar.engine.guardrails.passages import masking_at
from sabar.engine.machine import calls
from sabar.engine.machine.outages import patience_of
from sabar.engine.machine.state import Pass, RunState, Step


def command_for(
    state: RunState, plan: Plan, step: Step, *, seq: int, resent: bool
) -> CallModel | RunAction | RememberTurn | AskPerson | ScreenText:
    """Build the command for the call that a step awaits."""
    call, agent = step.call, step.agent
    assert call is not None
    common: dict[str, Json] = {
        "org": state.org,
        "run": state.run,
        "step": step.id,
        "node": call.node,
        "call": call.id,
        "attempt": call.attempt,
        "timeout": call.timeout,
        "seq": seq,
        "sent_at": call.sent_at,
        "patience": patience_of(state, plan, step),
        "resent": resent,
        "payers": _payers(state),
        "draft": _began_as_draft(state),
    }
    if state.origin and state.origin.replaces:
        common["stands_for"] = state.first_run
    match call:
        case calls.ModelCall():
            assert agent is not None
            request = _pass_request(state, plan, step, agent)
            return CallModel(**common, request=request, quiet=agent.quiet)
        case calls.ActionCall() | calls.ListingCall() | calls.ReadingCall():
            # An agent's tools are listed before its pass begins.
            about = _call_context(
                state, in_pass=isinstance(plan.nodes[step.node].block, AgentBlock)
            )
            if call.queue == Queue.CHILDREN:
                masking = masking_at(state, plan, step.node)
                trial = trial_for_child(state, plan, call.node)
                speaker = speaker_for_child(plan, step.node, call.node, about.speaker)
                own = {"masking": masking, "trial": trial, "speaker": speaker}
                about = about.model_copy(update=own)
            return RunAction(**common, action=call.action, about=about)
        case calls.PersonCall():
            about = _call_context(state)
            common |= {"kind": "ask_in_channel"} if about.reply_to else {}
            return AskPerson(**common, ask=call.ask, about=about)
        case calls.MemoryCall():
            assert agent is not None
            scope, turn = history_scope_of(state), remembered_turn(agent)
            return RememberTurn(**common, workflow=scope, recall=agent.memory, messages=turn)
        case calls.ScreeningCall():
            return ScreenText(**common, screen=call.screen)
        case calls.GuardrailModelCall():
            return CallModel(**common, request=_question_request(call), quiet=True)
        case _:
            assert_never(call)


def _pass_request(state: RunState, plan: Plan, step: Step, agent: Pass) -> ModelRequest:
    resources = plan.resources(step.node)
    tools = plan.toolbox(step.node).tools(step.listed, screened=bool(agent.masks)).values()
    written = plan.nodes[step.node].node.settings.get("instructions")
    return ModelRequest(
        choice=resources.choice(agent.switches),
        instructions=agent.instructions,
        messages=agent.history + agent.transcript,
        tools=tool_specs(plan, step, agent),
        hosted=tuple(filter(None, (_hosted(tool, agent) for tool in tools))),
        output=resources.answer.written if resources.answer else None,
        answer_only=agent.repairing_from is not None,
        spent=tuple(tool.hosted for tool in tools if tool.hosted and not _hosted(tool, agent)),
        continued=_is_continued(state, plan, step, agent),
        templated=isinstance(written, str) and written.strip() not in agent.instructions,
    )


def tool_specs(plan: Plan, step: Step, agent: Pass) -> tuple[ToolSpec, ...]:
    """Describe the tools that a pass's model may ask Sabar for."""
    tools = plan.toolbox(step.node).tools(step.listed, screened=bool(agent.masks))
    return tuple([tool.spec for tool in tools.values() if not tool.hosted])


def _is_continued(state: RunState, plan: Plan, step: Step, agent: Pass) -> bool:
    """True if a later pass will be given this one as its history."""
    assert state.origin is not None
    if not (agent.memory or state.origin.place or state.origin.history is not None):
        return False
    block = plan.nodes[step.node].block
    return isinstance(block, AgentBlock) and block.brief().history


def _question_request(call: calls.GuardrailModelCall) -> ModelRequest:
    question = call.question
    return ModelRequest(
        choice=call.choice,
        instructions=question.instructions,
        messages=(UserMessage(parts=(TextPart(text=question.text),)),),
        output=question.output,
    )


def _payers(state: RunState) -> tuple[Payer, ...]:
    assert state.origin is not None
    above = (Payer(run=each.run, workflow=each.workflow) for each in state.origin.ancestors)
    return (*above, Payer(run=state.run, workflow=state.origin.workflow))


def _began_as_draft(state: RunState) -> bool:
    origin = state.origin
    assert origin is not None
    return origin.ancestors[0].draft if origin.ancestors else origin.version is None


def _call_context(state: RunState, *, in_pass: bool = False) -> CallContext:
    origin = state.origin
    assert origin is not None
    return CallContext(
        workflow=origin.workflow,
        turn=origin.turn,
        attachments=origin.event.get("attachments", ()),
        ancestors=origin.ancestors,
        actor=origin.actor,
        thread=origin.thread,
        retried_at=state.retried_at,
        generation=origin.generation,
        in_pass=in_pass,
        speaker=origin.speaker,
        reply_to=origin.reply_to,
    )


def _hosted(tool: Tool, agent: Pass) -> HostedTool | None:
    if tool.hosted is None or tool.block.max_calls is None:
        return tool.hosted
    left = tool.block.max_calls - agent.tool_calls.get(tool.bound.id, 0)
    return tool.hosted.model_copy(update={"max_calls": left}) if left > 0 else None


def awaited(state: RunState) -> set[str]:
    """Return the `attempt_key` of each call that the run awaits."""
    return {attempt_key(step.call.id, step.call.attempt) for step in state.running if step.call}


def attempt_key(call: str, attempt: int) -> str:
    return f"{call}/{attempt}"
