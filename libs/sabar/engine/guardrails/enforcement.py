"""Screen a block's input, an agent's pass or a tool's arguments, and act on the result."""

from dataclasses import replace

from pydantic_core import from_json

from sabar.blocks.screens import ScreenBlock
from sabar.contracts import facts as f
from sabar.contracts.base import Json
from sabar.contracts.failures import BUDGET_EXCEEDED, Failure, SabarError
from sabar.contracts.guardrails import TOKEN, Passage, PassageResult, ScreeningRequest
from sabar.contracts.messages import CallFinished
from sabar.contracts.values import as_text
from sabar.engine.agent.toolbox import Tool
from sabar.engine.guardrails import passages, screening
from sabar.engine.guardrails.passages import mask_table_of, protection_at
from sabar.engine.machine.state import Pass, Step
from sabar.engine.machine.transition import Transition


def screen_input(transition: Transition, step: Step) -> None:
    """Begin the screening of a `guardrails` block's input."""
    protection = protection_at(transition.state, transition.plan, step.node)
    own = protection.own
    assert own is not None
    # A model that checks is a later model like any other.
    rules = (*protection.masks, own) if own.checks.by_model else (own,)
    given = _rendered_block(transition, step).input
    passage = Passage(text=as_text("" if given is None else given), rules=tuple(range(len(rules))))
    screen = ScreeningRequest(
        table=mask_table_of(transition.state), rules=rules, passages=(passage,)
    )
    screening.begin(transition, step, screen)


def screen_pass(transition: Transition, step: Step, agent: Pass) -> bool:
    """Begin screening the pass's new text, for a model or as the answer. False if it has none.

    Nothing reaches a model but through a pass, so this is the one place where masks apply.
    """
    if agent.masks is None:
        return False
    screen = passages.screen_for(transition.state, transition.plan, step, agent)
    if screen is not None:
        screening.begin(transition, step, screen)
    return screen is not None


def unmask_arguments(transition: Transition, step: Step, tool: Tool, arguments: Json) -> bool:
    """Begin putting the real values back into a tool's arguments. False if there is no need."""
    table = step.agent and step.agent.masks
    wanted = table and tool.block.unmask and isinstance(arguments, dict)
    if not (table and wanted and TOKEN.search(text := as_text(arguments))):
        return False
    screen = ScreeningRequest(
        table=table, passages=(Passage(text=text),), restore=tool.block.unmask
    )
    screening.begin(transition, step, screen)
    return True


def take_result(transition: Transition, step: Step, result: CallFinished) -> None:
    assert step.screening is not None
    if not screening.take_result(transition, step, step.screening, result):
        return
    screen, failure = step.screening.screen, result.failure
    cleared: tuple[PassageResult, ...] = result.screened.passages if result.screened else ()
    assert failure or len(cleared) == len(screen.passages)
    transition.record(
        f.ScreeningEnded(
            at=transition.now,
            step=step.id,
            masked=tuple(flag for each in cleared for flag in each.masked),
            blocked=tuple(flag for each in cleared for flag in each.blocked),
            restored=from_json(cleared[0].text or "") if screen.restore and cleared else None,
            failure=failure,
        )
    )
    step = transition.state.steps[step.id]
    if screen.restore:
        if failure:
            transition.record(f.ToolReturned(at=transition.now, step=step.id, failure=failure))
        transition.ready.append(step.id)
    elif failure and failure.code == BUDGET_EXCEEDED:
        transition.fail(step, failure)  # The text is not at fault, and a retry goes on from here.
    elif failure:
        _fail_closed(transition, step, failure)
    elif step.agent:
        _pass_screened(transition, step, step.agent, cleared)
    else:
        _input_screened(transition, step, cleared[0])


def _input_screened(transition: Transition, step: Step, cleared: PassageResult) -> None:
    outcome, last = _rendered_block(transition, step).conclude(cleared), step.context.last
    if last and outcome.output and outcome.output.raw == last.raw and not outcome.rebinds:
        outcome = replace(outcome, output=last)  # With its JSON, files and citations.
    transition.succeed(step, outcome)


def _pass_screened(
    transition: Transition, step: Step, agent: Pass, cleared: tuple[PassageResult, ...]
) -> None:
    transition.record(passages.screened_pass(transition, step, agent, cleared))
    if agent.has_answer and cleared[-1].blocked:
        message = f"The guard blocked the answer: {passages.flag_kinds(cleared[-1].blocked)}"
        raise SabarError(passages.BLOCKED, message, retryable=True)
    transition.ready.append(step.id)


def _fail_closed(transition: Transition, step: Step, cause: Failure) -> None:
    """End a step whose check could not run: no text goes on, and no `pass` port is taken."""
    message = f"A check could not run ({cause.code}): {cause.message}"
    failure = cause.model_copy(
        update={"code": "guardrail_failed", "message": message, "node": step.node}
    )
    bound = transition.plan.nodes[step.node]
    routes = isinstance(bound.block, ScreenBlock) and bound.node.on_error != "branch"
    outcome = _rendered_block(transition, step).unchecked(failure) if routes else None
    if outcome is None:
        transition.fail(step, failure)
    elif not transition.back_off(step, failure, bound.node.retry, "step"):
        transition.succeed(step, outcome)


def _rendered_block(transition: Transition, step: Step) -> ScreenBlock:
    bound = transition.plan.nodes[step.node]
    assert isinstance(bound.block, ScreenBlock)
    return bound.block.model_copy(update={"input": transition.render(step, bound)["input"]})
