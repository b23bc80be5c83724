from sabar.blocks.values import ValueBlock
from sabar.contracts.base import Json


class SetState(ValueBlock):
    """Writes values that later nodes read as `{state.name}`."""

    sets_state = True

    values: dict[str, Json]
    """By name, what later nodes read as `{state.NAME}`."""

    def written(self) -> Json:
        return self.values
