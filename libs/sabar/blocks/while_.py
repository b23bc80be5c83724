from typing import Annotated, Literal

from pydantic import PositiveInt

from sabar.blocks.base import InlineContext
from sabar.blocks.control import LoopBlock
from sabar.blocks.settings import Condition, Fixed
from sabar.contracts.failures import SabarError


class While(LoopBlock):
    """Repeats the nodes behind `loop`, the last of which links back here, then takes `done`."""

    condition: Condition
    """Checked before each iteration."""
    max_iterations: Annotated[PositiveInt, Fixed()]
    """The cap on iterations."""
    on_limit: Annotated[Literal["fail", "done"], Fixed()] = "fail"
    """What happens if the condition still holds after `max_iterations`."""

    def conditions(self) -> dict[tuple[str, ...], str]:
        return {("condition",): self.condition}

    def repeats(self, scene: InlineContext, done: int) -> bool:
        holds = scene.holds(self.condition)
        if holds and done >= self.max_iterations and self.on_limit == "fail":
            message = f"The condition still holds after {done:,} iterations (max_iterations)"
            raise SabarError("max_iterations", message)
        return holds and done < self.max_iterations
