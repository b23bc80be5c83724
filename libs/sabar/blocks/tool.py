from pydantic import Field

from sabar.blocks.tools import Parameters, WrappingTool
from sabar.contracts.base import Json
from sabar.contracts.tools import Effect, Offer


class Tool(WrappingTool):
    """Offers an action block to an agent."""

    action_setting = "block"

    effect: Effect = Field()
    """Whether it changes something outside the run."""
    parameters: Parameters = Field(default_factory=dict)
    """A JSON Schema of the arguments that the model fills in."""
    block: dict[str, Json]
    """The action's `type` and settings, in which `{args.x}` is an argument."""

    def offer(self) -> Offer:
        return self.offering(self.parameters)
