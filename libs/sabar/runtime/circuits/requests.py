"""Note what became of a call's HTTP requests, whichever block, kind or library sends them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from sabar.contracts.web import RETRYABLE_STATUSES

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})


@dataclass(slots=True)
class Requests:
    """One call's requests to its connections."""

    used: dict[str, None] = field(default_factory=dict)
    """The names of the connections that it turned to, the latest last."""
    began_at: float = 0
    """When it turned to the latest."""
    left: int = 0
    """How many requests may have reached a server."""
    changing: int = 0
    """How many of those have a method that can change something."""
    status: int | None = None
    """That of the latest, if it was answered."""
    refusal: int | None = None
    """The latest status that said the server failed or was busy."""
    unreachable: str | None = None
    """Why the latest could not leave."""
    carried_write: bool | None = None
    """Whether the one that makes a write may have left, where a protocol tells it from others."""

    def use(self, connection: str, now: float) -> None:
        self.used.pop(connection, None)
        self.used[connection], self.began_at = None, now

    def sending(self, method: str) -> None:
        self.status = self.unreachable = None
        self.left += 1
        self.changing += method.upper() not in SAFE_METHODS

    def never_left(self, method: str, reason: str) -> None:
        self.unreachable = reason
        self.left -= 1
        self.changing -= method.upper() not in SAFE_METHODS

    def answered(self, status: int) -> None:
        self.status = status
        if status >= 500 or status in RETRYABLE_STATUSES:
            self.refusal = status


current_requests: ContextVar[Requests | None] = ContextVar("requests", default=None)


@contextmanager
def noting(requests: Requests | None) -> Iterator[None]:
    """Note the requests that are sent within it, or with None leave them out."""
    token = current_requests.set(requests)
    try:
        yield
    finally:
        current_requests.reset(token)
