from sabar.blocks.base import InlineBlock, Outcome, Scene
from sabar.contracts.base import Json
from sabar.contracts.values import Output


class Transform(InlineBlock):
    """Builds a text or a JSON value."""

    value: Json
    """Anything, with placeholders at any depth."""

    def evaluate(self, scene: Scene) -> Outcome:
        return Outcome(Output.of(self.value))
