"""Count the work that code announces, so that a test can bound it without a clock."""

from contextlib import contextmanager

from sabar.contracts.effort import WATCHER


@contextmanager
def announced():
    """Gives the list of each announcement's microseconds."""
    seen = []
    token = WATCHER.set(seen.append)
    try:
        yield seen
    finally:
        WATCHER.reset(token)
