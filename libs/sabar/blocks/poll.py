"""The `poll` block."""

from sabar.blocks.base import TriggerBlock


class Poll(TriggerBlock):
    """Poll."""
