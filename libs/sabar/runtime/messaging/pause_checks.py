"""Let a write that has waited since its claim look again for a pause, before it sends anything."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sabar.contracts.failures import SabarError
from sabar.contracts.messages import CallFinished
from sabar.runtime.hosting.outages import retry_on_outage

Check = Callable[[], Awaitable[CallFinished | None]]

_check: ContextVar[Check | None] = ContextVar("pause_check", default=None)


@contextmanager
def checking_with(check: Check) -> Iterator[None]:
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


async def raise_if_paused() -> None:
    """Send the current write back to its run, if that is paused. Outside one, do nothing."""
    if (check := _check.get()) and (held := await retry_on_outage(check)) and held.failure:
        raise SabarError(held.failure.code, held.failure.message)
