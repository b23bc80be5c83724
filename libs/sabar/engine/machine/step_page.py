"""One page of a run's steps, read from its log in memory that the page's size decides."""

import heapq
from collections.abc import Iterator
from itertools import count

from sabar.contracts import facts as f
from sabar.contracts.pages import Page
from sabar.contracts.runs import RunEvent, StepView
from sabar.engine.machine.history import History
from sabar.engine.machine.state import RunState

PAGE_BYTES = 32 * 1024 * 1024


class StepPage(History):
    """The steps from the `first` to begin, until there are `limit` or their JSON fills a page."""

    def __init__(self, state: RunState, first: int = 0, limit: int | None = None) -> None:
        super().__init__(state, keeps_closed=False)
        self._first, self._limit = first, limit
        self._numbers: dict[str, int] = {}
        self._counter: Iterator[int] = count()
        self._chosen: list[tuple[int, int, StepView]] = []
        """A heap, with the last to begin on top: a loop ends after steps that began later."""
        self._size = 0
        self._next: int | None = None

    def read(self, fact: f.Fact) -> list[RunEvent]:
        if isinstance(fact, f.RunStarted):
            self._numbers[fact.origin.trigger] = next(self._counter)
        elif isinstance(fact, f.StepReached) and fact.step not in self._numbers:
            self._numbers[fact.step] = next(self._counter)
        return super().read(fact)

    def page(self) -> Page[StepView]:
        """Call it once, after the last fact."""
        for step_id in list(self._numbers):
            self._forget(step_id)
        steps = [step for _, _, step in sorted(self._chosen, reverse=True)]
        return Page(items=steps, next=None if self._next is None else str(self._next))

    def _forget(self, step_id: str) -> None:
        number = self._numbers.pop(step_id)
        if self._first <= number and (self._next is None or number < self._next):
            self._choose(number, self._view(step_id))
        super()._forget(step_id)

    def _choose(self, number: int, step: StepView) -> None:
        chosen, size = self._chosen, len(step.model_dump_json())
        heapq.heappush(chosen, (-number, size, step))
        self._size += size
        while len(chosen) > (1 if self._size > PAGE_BYTES else self._limit or len(chosen)):
            last, size, _ = heapq.heappop(chosen)
            self._size, self._next = self._size - size, -last
