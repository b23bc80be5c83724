"""Estimate the size of values, cheaply."""

from sabar.contracts.base import Json


def rough_size(value: Json, enough: int) -> int:
    """Roughly the length of a value's JSON. Counting stops once it has reached `enough`."""
    size, pending = 0, [value]
    while pending and size < enough:
        each = pending.pop()
        if isinstance(each, str):
            size += len(each) + 2
        elif isinstance(each, dict | list):
            size += 2 * len(each) + 2
            if size < enough:
                pending += (*each, *each.values()) if isinstance(each, dict) else each
        else:
            size += 3
    return size
