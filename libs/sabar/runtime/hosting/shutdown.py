"""The state of a process that has been asked to stop."""

import asyncio
import math
import time


class Shutdown:
    """Tell long requests that the process is stopping, and when they will be cut off."""

    def __init__(self, drain_seconds: float) -> None:
        self._drain_seconds = int(drain_seconds)
        self.begun = asyncio.Event()
        self.deadline = math.inf
        """On the monotonic clock: when requests that are still open will be cut off."""

    def begin(self) -> None:
        self.deadline = min(self.deadline, time.monotonic() + self._drain_seconds)
        self.begun.set()
