"""The `slack_trigger` block."""

from sabar.sdk import TriggerBlock


class SlackTrigger(TriggerBlock):
    """SlackTrigger."""
