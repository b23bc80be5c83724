"""Let pure code announce work whose cost depends on a user's data.

No result depends on it. It lets the caller, which has a clock, move the work off its event loop.
"""

from collections.abc import Callable
from contextvars import ContextVar

WATCHER: ContextVar[Callable[[float], None] | None] = ContextVar("effort", default=None)


class Abandoned(BaseException):
    """The caller gave this try up. Not an Exception, so that no handler takes it for a failure."""


def expect(microseconds: float = 0) -> None:
    """Say roughly how long the next piece of work takes. Raises Abandoned if it must not run."""
    if watcher := WATCHER.get():
        watcher(microseconds)
