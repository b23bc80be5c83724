from sabar.blocks.base import InlineBlock, Outcome, Scene
from sabar.contracts.base import Json
from sabar.contracts.values import Output


class SetState(InlineBlock):
    """Writes values that later nodes read as `{state.name}`."""

    values: dict[str, Json]
    """By name, what later nodes read as `{state.NAME}`."""

    def evaluate(self, scene: Scene) -> Outcome:
        return Outcome(Output.of(self.values), values=self.values)
