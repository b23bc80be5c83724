"""The gateway's memory for the files that calls show to models, and for long replies."""

from contextlib import AbstractAsyncContextManager, AbstractContextManager

from sabar.runtime.hosting.call_memory import CallLanes, current_memory, serving_with
from sabar.runtime.hosting.memory_budget import MemoryLane
from sabar.runtime.hosting.pacing import Pacer


class CallMemories:
    def __init__(self, budget: int, pacer: Pacer) -> None:
        # A call keeps its images for as long as its model writes, so many need room at once.
        self._lanes = CallLanes(MemoryLane(budget), MemoryLane(budget // 4), MemoryLane(0), pacer)

    def holding(self, org: str) -> AbstractContextManager[None]:
        return serving_with(self._lanes.of(org))

    def timeout(self, seconds: float) -> AbstractAsyncContextManager[None]:
        """The timeout of the call that is being served, which its waits for memory do not use."""
        return current_memory().timeout(seconds)
