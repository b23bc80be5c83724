"""The `form_trigger` block."""

from sabar.blocks.triggers.hosted_form import HostedForm


class FormTrigger(HostedForm):
    """Serves a form at its address, and starts a run each time someone sends it."""
