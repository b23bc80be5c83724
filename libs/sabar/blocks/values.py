"""The base class of blocks whose output is written in their settings, such as `transform`."""

from abc import abstractmethod
from typing import ClassVar

from sabar.blocks.base import InlineBlock, InlineContext, Outcome
from sabar.contracts.base import Json
from sabar.contracts.values import Output


class ValueBlock(InlineBlock):
    """Outputs a value from its settings, so validation can tell which fields it gives."""

    sets_state: ClassVar[bool] = False
    """Its output is a map, which is also written to `state`."""

    @abstractmethod
    def written(self) -> Json:
        """Return its output. Before a run, that still holds placeholders."""

    def evaluate(self, scene: InlineContext) -> Outcome:
        value = self.written()
        return Outcome(Output.of(value), values=value if self.sets_state else {})
