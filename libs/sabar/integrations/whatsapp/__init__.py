"""The `whatsapp` connection kind."""

from sabar.sdk import ConnectionKind


class WhatsApp(ConnectionKind):
    """A connection to WhatsApp."""

    title = "WhatsApp"
