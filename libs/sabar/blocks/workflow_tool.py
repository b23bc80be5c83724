from typing import Annotated

from sabar.blocks.settings import Templated
from sabar.blocks.tools import ChildTool, Parameters
from sabar.contracts.base import Json, Name
from sabar.contracts.tools import ChildRun, Offer


class WorkflowTool(ChildTool):
    """Runs a published workflow as a child run. The tool's result is that run's last output."""

    workflow: Name
    """The name of the workflow to run."""
    trigger: str | None = None
    """Where the child starts: by default its `manual` trigger, or its only one."""
    parameters: Parameters | None = None
    """The arguments' JSON Schema: by default the trigger's `input_schema`, or one text, `input`."""
    input: Annotated[Json, Templated()] = None
    """The child's input, in which `{args.x}` is an argument. By default, the arguments."""

    def offer(self) -> Offer | None:
        return None if self.parameters is None else self.offering(self.parameters)

    def child(self, arguments: Json) -> ChildRun:
        given = self.input if "input" in self.model_fields_set else arguments
        return ChildRun(workflow=self.workflow, trigger=self.trigger, input=given)
