from sabar.blocks.values import ValueBlock
from sabar.contracts.base import Json


class Transform(ValueBlock):
    """Builds a text or a JSON value."""

    value: Json
    """Anything, with placeholders at any depth."""

    def written(self) -> Json:
        return self.value
