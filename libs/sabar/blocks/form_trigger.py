"""The `form_trigger` block."""

from sabar.blocks.base import TriggerBlock


class FormTrigger(TriggerBlock):
    """FormTrigger."""
