"""Decide whether a failure is retried, and after how long."""

import hashlib

from sabar.contracts.failures import Failure
from sabar.contracts.workflow import Retry

LONGEST_RETRY_AFTER = 3600
"""A server that asks for more is not waited for."""


def retry_delay(failure: Failure, retry: Retry | None, used: int, seed: str) -> float | None:
    """Return the seconds until the next try, or None if there is to be none.

    The jitter comes from `seed`, as the engine has no randomness.
    """
    asked = failure.retry_after or 0
    if not (retry and failure.retryable and used < retry.times and asked <= LONGEST_RETRY_AFTER):
        return None
    # Runs that failed together must not all return together.
    jitter = 1 + hashlib.blake2b(seed.encode(), digest_size=8).digest()[0] / 1024
    return max(min(retry.delay * 2.0**used * jitter, retry.max_delay), asked)
