"""Base classes of the blocks that steer a run over time: timers, splits and loops."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from sabar.blocks.base import InlineContext, StepBlock
from sabar.blocks.settings import Fixed
from sabar.contracts.base import Json
from sabar.contracts.workflow import DEFAULT_PORT

MOST_OPEN_ITEMS = 1000
"""At once, in a split and in those nested in it."""


class TimerBlock(StepBlock):
    """Pauses its branch until a time. No worker waits for it."""

    steers = True

    @abstractmethod
    def ends_at(self, now: float) -> float:
        """Return when the pause ends, in seconds since the epoch."""


class ContainerBlock(StepBlock):
    """Repeats the nodes behind one of its ports, each time in a frame of their own."""

    body_port: ClassVar[str]


class SplitBlock(ContainerBlock):
    """Runs the nodes behind it once for each item of a list."""

    body_port = DEFAULT_PORT

    concurrency: Annotated[int, Field(ge=1, le=MOST_OPEN_ITEMS), Fixed()] = 10
    """Items in progress at once. Nested splits multiply, up to the same limit."""
    failed_items: Annotated[Literal["report", "fail"] | None, Fixed()] = None
    """`report` lets the other items go on, and is the default when there is a `collect`."""

    @abstractmethod
    def listed(self) -> list[Json]:
        """Return the items."""


class CollectBlock(StepBlock):
    """Closes a split. The engine gives it the items' results."""


class LoopBlock(ContainerBlock):
    """Runs the nodes behind its `loop` port again and again, then takes `done`."""

    body_port = "loop"
    exit_port: ClassVar[str] = "done"
    steers = True

    def ports(self) -> tuple[str, ...]:
        return self.body_port, self.exit_port

    @abstractmethod
    def repeats(self, scene: InlineContext, done: int) -> bool:
        """True if another iteration follows. `done` counts those that have ended."""
