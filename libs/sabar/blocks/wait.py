from typing import Self

from pydantic import AwareDatetime, model_validator

from sabar.blocks.control import TimerBlock
from sabar.contracts.base import Duration


class Wait(TimerBlock):
    """Goes on later, whatever restarts meanwhile. A waiting run holds no worker."""

    duration: Duration | None = None
    """How long to wait, in place of `until`."""
    until: AwareDatetime | None = None
    """A time with its offset, such as `2027-01-04T09:00:00+01:00`. A past one does not wait."""

    @model_validator(mode="after")
    def _has_one_end(self) -> Self:
        if (self.duration is None) == (self.until is None):
            raise ValueError("give either `duration` or `until`")
        return self

    def ends_at(self, now: float) -> float:
        return self.until.timestamp() if self.until else now + (self.duration or 0)
