"""Run ids, and keys that sort by time of creation."""

import hashlib
import secrets
import time


def new_run_id(*identity: str) -> str:
    """Make a run's id. The same identity gives the same id, which absorbs repeated deliveries."""
    if identity:
        return f"run_{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}"
    return f"run_{in_time_order()}"


def in_time_order() -> str:
    """Make a unique key that sorts after those made earlier."""
    return f"{order_at(time.time())}{secrets.token_hex(9)}"


def order_at(moment: float) -> str:
    """Give a key that sorts after every `in_time_order` from before that moment."""
    return f"{int(moment * 1e6):014x}"


def moment_of(order: str) -> float:
    """When a key was made."""
    return int(order[:14], 16) / 1e6
