from sabar.blocks.control import SplitBlock
from sabar.contracts.base import Json


class Split(SplitBlock):
    """Runs the nodes that follow once for each item, which is then the current input."""

    items: list[Json]
    """A list, such as `{event.body.orders}`."""

    def listed(self) -> list[Json]:
        return self.items
