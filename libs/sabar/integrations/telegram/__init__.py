"""The `telegram` connection kind."""

from sabar.sdk import ConnectionKind


class Telegram(ConnectionKind):
    """A connection to Telegram."""

    title = "Telegram"
