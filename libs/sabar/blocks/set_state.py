from sabar.blocks.values import ValueBlock
from sabar.contracts.base import Json


class SetState(ValueBlock):
    """Writes values that later nodes read as `{state.name}`."""

    sets_state = True

    values: dict[str, Json]
    """By name: later nodes read the one named `total` as `{state.total}`."""

    def written(self) -> Json:
        return self.values
