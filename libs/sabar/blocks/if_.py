from sabar.blocks.base import InlineBlock, InlineContext, Outcome
from sabar.blocks.settings import Condition


class If(InlineBlock):
    """Takes the port `then` or `else`, and passes on the output before it."""

    steers = True

    condition: Condition
    """Chooses between the ports `then` and `else`."""

    def ports(self) -> tuple[str, ...]:
        return "then", "else"

    def conditions(self) -> dict[tuple[str, ...], str]:
        return {("condition",): self.condition}

    def evaluate(self, scene: InlineContext) -> Outcome:
        return Outcome(ports=("then" if scene.holds(self.condition) else "else",))
