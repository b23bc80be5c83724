"""The kinds of block whose steps the engine holds open: timers, splits and loops."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from sabar.blocks.base import Scene, StepBlock
from sabar.blocks.settings import Fixed
from sabar.contracts.base import Json
from sabar.contracts.workflow import DEFAULT_PORT

MOST_OPEN_ITEMS = 1000
"""At once, in a split and in those nested in it."""


class TimerBlock(StepBlock):
    steers = True

    @abstractmethod
    def ends_at(self, now: float) -> float: ...


class ContainerBlock(StepBlock):
    """Repeats the nodes behind one of its ports, each time in a frame of their own."""

    body_port: ClassVar[str]


class SplitBlock(ContainerBlock):
    body_port = DEFAULT_PORT

    concurrency: Annotated[int, Field(ge=1, le=MOST_OPEN_ITEMS), Fixed()] = 10
    """Items in progress at once. Nested splits multiply, up to the same limit."""
    failed_items: Annotated[Literal["report", "fail"] | None, Fixed()] = None
    """`report` lets the other items go on, and is the default when there is a `collect`."""

    @abstractmethod
    def listed(self) -> list[Json]: ...


class CollectBlock(StepBlock):
    """Closes a split. The engine gives it the items' results."""


class LoopBlock(ContainerBlock):
    body_port = "loop"
    exit_port: ClassVar[str] = "done"
    steers = True

    def ports(self) -> tuple[str, ...]:
        return self.body_port, self.exit_port

    @abstractmethod
    def repeats(self, scene: Scene, done: int) -> bool:
        """Whether another iteration follows the `done` that are over."""
