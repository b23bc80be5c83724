"""Read what a comparison needs beyond the steps' views: settings, state and responses."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from sabar.contracts import facts as f
from sabar.contracts.base import Json
from sabar.contracts.runs import StepView
from sabar.contracts.workflow import Workflow
from sabar.engine.machine.history import History
from sabar.engine.machine.state import RunState, Step

_FILE_ID = {"file": {"file"}}


@dataclass(frozen=True, slots=True)
class StepDetails:
    settings: Mapping[str, Json] = field(default_factory=dict)
    last: Step | None = None
    """The step as it ended or, if it has not, as it began."""
    response: Json = None

    @property
    def state(self) -> dict[str, Json]:
        return self.last.context.values if self.last else {}

    @property
    def names_set(self) -> set[str]:
        """The names of the state that the step set itself, or a fork's edit set at it."""
        if self.last is None:
            return set()
        written = self.last.context.written
        return {name for name, (rank, _) in written.items() if rank == self.last.rank}


def settings_of(workflow: Workflow, node_id: str) -> dict[str, Json]:
    """The settings of a node and of every resource that it uses, by node."""
    node = workflow.nodes[node_id]
    unplaced = {"next", "label", "position"}
    found = {node_id: node.model_dump(mode="json", exclude=unplaced, exclude_defaults=True)}
    for used in (id_ for ids in node.uses.values() for id_ in ids):
        found |= settings_of(workflow, used)
    return found


def read_details(
    state: RunState, facts: Iterable[f.Fact], workflow: Workflow | None
) -> tuple[list[StepView], dict[str, StepDetails]]:
    """Read a run's log into its steps and their details. Without `workflow`, settings are empty."""
    settings = {id_: settings_of(workflow, id_) for id_ in workflow.nodes} if workflow else {}
    history, details = History(state), {}
    for fact in facts:
        history.read(fact)
        if isinstance(fact, f.RunStarted | f.StepStarted | f.StepEnded):
            id_ = fact.origin.trigger if isinstance(fact, f.RunStarted) else fact.step
            step = history.state.steps[id_]
            response = fact.response if isinstance(fact, f.StepEnded) else None
            answered = response and response.model_dump(mode="json", exclude=_FILE_ID)
            details[id_] = StepDetails(settings.get(step.node, {}), step, answered)
    return history.steps(), details
