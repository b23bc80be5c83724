"""Score a trial: first the metrics that need no model, then one judge after another."""

from contextlib import suppress

from sabar.blocks import judges, metrics
from sabar.blocks.base import Outcome
from sabar.blocks.metrics import Metric
from sabar.blocks.scoring import ScoringBlock
from sabar.contracts import facts as f
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.scores import Score
from sabar.contracts.transcript import TextPart, UserMessage
from sabar.contracts.values import as_text
from sabar.engine.evaluation import trials
from sabar.engine.expressions.conditions import compiled
from sabar.engine.expressions.lookup import lookup_for
from sabar.engine.expressions.placeholders import Renderer
from sabar.engine.guardrails.passages import mask_table_of, protection_at
from sabar.engine.machine.state import Step
from sabar.engine.machine.transition import Transition


def advance(transition: Transition, step: Step, block: ScoringBlock) -> None:
    if trials.trigger_of(transition.state, transition.plan) is None:
        transition.succeed(step, Outcome(aside=True))
    elif step.judging:
        [metric] = (each for each in block.metrics if each.label == step.judging[0])
        _ask_judge(transition, step, metric)
    else:
        due = [each for each in block.metrics if not _is_blank(transition, step, each.expected)]
        scores = {each.label: _score(transition, step, each) for each in due if not each.judged}
        judging = tuple(each.label for each in due if each.judged)
        transition.record_scores(step, scores, judging, _outputs(transition, step, block))


def _renderer(transition: Transition, step: Step) -> Renderer:
    return Renderer(lookup_for(transition.state, step), transition.limits)


def _is_blank(transition: Transition, step: Step, expected: Json) -> bool:
    """Whether the row leaves the expected value out, so that the metric is not for this row."""
    assert transition.state.origin is not None
    row, columns = transition.state.origin.event.get("body"), trials.columns_in(expected)
    if not (columns and isinstance(row, dict)) or columns & row.keys():
        return False
    with suppress(SabarError):
        return _renderer(transition, step).value(expected) is None
    return True


def _score(transition: Transition, step: Step, metric: Metric) -> Score:
    filling = _renderer(transition, step)
    try:
        if metric.expression:
            return metrics.number(compiled(metric.expression).value(filling.resolve))
        expected = filling.value(metric.expected)
        if metric.type == "tools_used":
            return metrics.tools_used(transition.state.tools_used, expected)
        compare = metrics.exact_match if metric.type == "exact_match" else metrics.similarity
        return compare(filling.value(metric.actual), expected, ignore_case=metric.ignore_case)
    except SabarError as error:
        return Score(value=None, reason=error.failure.message)


def _outputs(transition: Transition, step: Step, block: ScoringBlock) -> dict[str, Json]:
    """Fill in the cells that the step writes to its row.

    One with no value blanks its cell, which would otherwise keep an earlier evaluation's.
    """
    outputs: dict[str, Json] = dict.fromkeys(block.outputs)
    filling = _renderer(transition, step)
    for column, template in block.outputs.items():
        with suppress(SabarError):
            outputs[column] = filling.value(template)
    return outputs


def _ask_judge(transition: Transition, step: Step, metric: Metric) -> None:
    """Start a pass for a judge, so that masks, budgets, fallbacks and repairs hold for it too."""
    state, filling = transition.state, _renderer(transition, step)
    shown = {"question": metric.question, "expected": metric.expected, "answer": metric.actual}
    shown = {name: filling.value(value) for name, value in shown.items() if value is not None}
    transition.record(
        f.PassStarted(
            at=transition.now,
            step=step.id,
            instructions=judges.instructions(metric.type, as_text(filling.value(metric.guidance))),
            message=UserMessage(parts=(TextPart(text=as_text(shown)),)),
            masks=mask_table_of(state)
            if protection_at(state, transition.plan, step.node).masks
            else None,
        )
    )
    transition.ready.append(step.id)
