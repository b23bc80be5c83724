"""Bind the functions of `schedules` to a platform."""

from functools import partial

from sabar.runtime.hosting.platform import Platform
from sabar_api import schedules


class ScheduleTurns:
    def __init__(self, platform: Platform) -> None:
        self.manual_request = partial(schedules.by_hand, platform)
        self.claim_for_retry = partial(schedules.claim_for_retry, platform)
