"""The `email_trigger` block."""

from sabar.sdk import TriggerBlock


class EmailTrigger(TriggerBlock):
    """EmailTrigger."""
