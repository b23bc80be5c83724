from typing import Annotated

from pydantic import BeforeValidator, Field

from sabar.blocks.base import TriggerBlock
from sabar.contracts.alerts import FailedRun
from sabar.contracts.base import Duration, Json, Name


def _as_names(value: object) -> object:
    return [value] if isinstance(value, str) else value


class RunFailed(TriggerBlock):
    """Starts a run when a run of another workflow fails."""

    workflows: Annotated[
        tuple[Name, ...], BeforeValidator(_as_names, str | list[str]), Field(max_length=100)
    ] = ()
    """The workflows to watch. By default, all. A child run counts only if its workflow is named."""
    once_per: Annotated[Duration, Field(gt=0)] | None = None
    """After a failure, ignore those with the same workflow, node and code for this long."""

    def watches(self, workflow: str, *, is_child: bool) -> bool:
        """A child's failure goes to its parent, which deals with it or fails in turn."""
        return workflow in self.workflows or not (self.workflows or is_child)

    def input_shape(self) -> dict[str, Json] | None:
        return FailedRun.model_json_schema()
