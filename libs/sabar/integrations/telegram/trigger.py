"""The `telegram_trigger` block."""

from sabar.sdk import TriggerBlock


class TelegramTrigger(TriggerBlock):
    """TelegramTrigger."""
