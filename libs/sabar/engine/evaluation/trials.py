"""Set up a trial, a run on a table's row: its input, and which of its writes are simulated."""

from sabar.blocks.scoring import ScoringBlock, TableTrigger
from sabar.contracts.base import Json
from sabar.contracts.evaluations import Measure
from sabar.contracts.messages import Action
from sabar.contracts.scores import EvaluationTrial
from sabar.engine.definition.plan import Plan
from sabar.engine.expressions.placeholders import MISSING, references
from sabar.engine.machine.state import RunState

DEFAULT_RESULT = "Done."
_INPUT_COLUMN = "input"
_EXPECTED_COLUMN = "expected"


def scorers(plan: Plan, trigger: str) -> list[ScoringBlock]:
    nodes = sorted(plan.downstream(trigger), key=plan.layout.ranks.__getitem__)
    blocks = (plan.nodes[id_].block for id_ in nodes)
    return [block for block in blocks if isinstance(block, ScoringBlock)]


def measures(plan: Plan, trigger: str) -> tuple[Measure, ...]:
    found = (
        Measure(name=metric.label, type=metric.type, lower_is_better=metric.lower_is_better)
        for block in scorers(plan, trigger)
        for metric in block.metrics
    )
    return tuple(dict.fromkeys(found))


def written_columns(plan: Plan, trigger: str) -> set[str]:
    return {column for block in scorers(plan, trigger) for column in block.outputs}


def expected_columns(plan: Plan, trigger: str) -> set[str]:
    metrics = (metric for block in scorers(plan, trigger) for metric in block.metrics)
    return columns_in([metric.expected for metric in metrics])


def columns_in(value: Json) -> set[str]:
    paths = (each.path for each in references(value) if each.root == "event")
    return {path[1] for path in paths if path[:1] == ("body",) and len(path) > 1}


def trial_of(
    plan: Plan, trigger: str, row: Json, given: EvaluationTrial | None
) -> EvaluationTrial | None:
    block = plan.triggers[trigger]
    if not isinstance(block, TableTrigger):
        return given
    shown = _input_in(row, plan, trigger, block) if isinstance(row, dict) else None
    return (given or EvaluationTrial()).model_copy(update={"input": shown})


def _input_in(row: dict[str, Json], plan: Plan, trigger: str, block: TableTrigger) -> Json:
    """Pick a row's input, leaving out the columns that hold the expected answer."""
    if isinstance(block.input, str):
        return row.get(block.input, "")
    hidden = written_columns(plan, trigger) | expected_columns(plan, trigger)
    hidden |= {column for column in row if column.casefold() == _EXPECTED_COLUMN}
    shown = block.input or [column for column in row if column not in hidden]
    given = {column: row[column] for column in shown if column in row}
    return given[_INPUT_COLUMN] if [*given] == [_INPUT_COLUMN] else given


def trigger_of(state: RunState, plan: Plan) -> TableTrigger | None:
    assert state.origin is not None
    block = plan.triggers[state.origin.trigger]
    return block if isinstance(block, TableTrigger) else None


def is_simulated(state: RunState, plan: Plan, node_id: str, offer: str = "") -> bool:
    """Whether a node's writes, and those of any child that it starts, are simulated."""
    if not (state.origin and state.origin.trial):
        return False
    trigger = trigger_of(state, plan)
    if state.origin.trial.inherited or not trigger or f"{node_id}/{offer}" in trigger.results:
        return True
    return not {node_id, f"{node_id}/{offer}"} & set(trigger.really_run)


def has_real_writes(state: RunState, plan: Plan) -> bool:
    """True if some write really runs in this trial, or in one that it is a child of."""
    assert state.origin is not None
    if (trial := state.origin.trial) and trial.inherited:
        return trial.beside_writes
    trigger = trigger_of(state, plan)
    return bool(trigger and trigger.really_run)


def trial_for_child(state: RunState, plan: Plan, node_id: str) -> EvaluationTrial | None:
    if not is_simulated(state, plan, node_id):
        return None
    return EvaluationTrial(inherited=True, beside_writes=has_real_writes(state, plan))


def given_result(state: RunState, plan: Plan, node_id: str, offer: str = "") -> Json:
    """Return what the trigger's `results` says that a node returns, or MISSING."""
    trigger = trigger_of(state, plan)
    results = trigger.results if trigger else {}
    return results.get(f"{node_id}/{offer}", results.get(node_id, MISSING))


def simulated_result(state: RunState, plan: Plan, node_id: str, action: Action) -> Json:
    """What a call returns in place of running, or MISSING if it is to run."""
    if not is_simulated(state, plan, node_id, action.offer):
        return MISSING
    given = given_result(state, plan, node_id, action.offer)
    return DEFAULT_RESULT if given is MISSING and action.writes else given
