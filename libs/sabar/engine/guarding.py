"""What is screened, and what follows from it: a block's input, a pass, a tool's arguments."""

from dataclasses import replace

from pydantic_core import from_json

from sabar.blocks.screens import ScreenBlock
from sabar.contracts import facts as f
from sabar.contracts.base import Json
from sabar.contracts.failures import BUDGET_EXCEEDED, Failure, SabarError
from sabar.contracts.guardrails import TOKEN, Cleared, Passage, Screen
from sabar.contracts.messages import CallFinished
from sabar.contracts.values import as_text
from sabar.engine import passages, screening
from sabar.engine.decision import Decision
from sabar.engine.passages import protection_at, table_in
from sabar.engine.state import Pass, Step
from sabar.engine.toolbox import Tool


def screen_input(decision: Decision, step: Step) -> None:
    protection = protection_at(decision.state, decision.plan, step.node)
    own = protection.own
    assert own is not None
    # A model that checks is a later model like any other.
    rules = (*protection.masks, own) if own.checks.by_model else (own,)
    given = _filled(decision, step).input
    passage = Passage(text=as_text("" if given is None else given), rules=tuple(range(len(rules))))
    screen = Screen(table=table_in(decision.state), rules=rules, passages=(passage,))
    screening.begin(decision, step, screen)


def holds(decision: Decision, step: Step, agent: Pass) -> bool:
    """Whether the pass has text to screen first, be it for a model or the answer.

    Nothing reaches a model but through a pass, so this is the one place where masks apply.
    """
    if agent.masks is None:
        return False
    screen = passages.unscreened(decision.state, decision.plan, step, agent)
    if screen is not None:
        screening.begin(decision, step, screen)
    return screen is not None


def unmasks(decision: Decision, step: Step, tool: Tool, arguments: Json) -> bool:
    """Whether the arguments must first have their values back."""
    table = step.agent and step.agent.masks
    wanted = table and tool.block.unmask and isinstance(arguments, dict)
    if not (table and wanted and TOKEN.search(text := as_text(arguments))):
        return False
    screen = Screen(table=table, passages=(Passage(text=text),), restore=tool.block.unmask)
    screening.begin(decision, step, screen)
    return True


def take_result(decision: Decision, step: Step, result: CallFinished) -> None:
    assert step.screening is not None
    if not screening.is_over(decision, step, step.screening, result):
        return
    screen, failure = step.screening.screen, result.failure
    cleared: tuple[Cleared, ...] = result.screened.passages if result.screened else ()
    assert failure or len(cleared) == len(screen.passages)
    decision.record(
        f.ScreeningEnded(
            at=decision.now,
            step=step.id,
            masked=tuple(flag for each in cleared for flag in each.masked),
            blocked=tuple(flag for each in cleared for flag in each.blocked),
            restored=from_json(cleared[0].text or "") if screen.restore and cleared else None,
            failure=failure,
        )
    )
    step = decision.state.steps[step.id]
    if screen.restore:
        if failure:
            decision.record(f.ToolReturned(at=decision.now, step=step.id, failure=failure))
        decision.ready.append(step.id)
    elif failure and failure.code == BUDGET_EXCEEDED:
        decision.fail(step, failure)  # The text is not at fault, and a retry goes on from here.
    elif failure:
        _unchecked(decision, step, failure)
    elif step.agent:
        _pass_screened(decision, step, step.agent, cleared)
    else:
        _input_screened(decision, step, cleared[0])


def _input_screened(decision: Decision, step: Step, cleared: Cleared) -> None:
    outcome, last = _filled(decision, step).conclude(cleared), step.context.last
    if last and outcome.output and outcome.output.raw == last.raw and not outcome.rebinds:
        outcome = replace(outcome, output=last)  # With its JSON, files and citations.
    decision.succeed(step, outcome)


def _pass_screened(
    decision: Decision, step: Step, agent: Pass, cleared: tuple[Cleared, ...]
) -> None:
    decision.record(passages.screened(decision, step, agent, cleared))
    if agent.has_answer and cleared[-1].blocked:
        message = f"The guard blocked the answer: {passages.named(cleared[-1].blocked)}"
        raise SabarError(passages.BLOCKED, message, retryable=True)
    decision.ready.append(step.id)


def _unchecked(decision: Decision, step: Step, cause: Failure) -> None:
    """Closed: no text goes on, and no `pass` is taken."""
    message = f"A check could not run ({cause.code}): {cause.message}"
    failure = cause.model_copy(
        update={"code": "guardrail_failed", "message": message, "node": step.node}
    )
    placed = decision.plan.nodes[step.node]
    routes = isinstance(placed.block, ScreenBlock) and placed.node.on_error != "branch"
    outcome = _filled(decision, step).unchecked(failure) if routes else None
    if outcome is None:
        decision.fail(step, failure)
    elif not decision.back_off(step, failure, placed.node.retry, "step"):
        decision.succeed(step, outcome)


def _filled(decision: Decision, step: Step) -> ScreenBlock:
    placed = decision.plan.nodes[step.node]
    assert isinstance(placed.block, ScreenBlock)
    return placed.block.model_copy(update={"input": decision.render(step, placed)["input"]})
