"""The spans of time for which figures are stored."""

from datetime import UTC, datetime

SLICE, HOUR, DAY = SIZES = 120, 3600, 86400
"""A slice's figures come from its runs, an hour's from its slices, and a day's from its hours."""
KEPT_SECONDS = 31 * DAY


def start_of(moment: float, size: int) -> int:
    return int(moment // size * size)


def expiry_of(moment: float) -> datetime:
    """When figures about a moment may go. A day's parts stay for as long as the day is read."""
    return datetime.fromtimestamp(start_of(moment, DAY) + KEPT_SECONDS + 2 * DAY, UTC)
