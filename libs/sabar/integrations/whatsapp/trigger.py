"""The `whatsapp_trigger` block."""

from sabar.sdk import TriggerBlock


class WhatsAppTrigger(TriggerBlock):
    """WhatsAppTrigger."""
