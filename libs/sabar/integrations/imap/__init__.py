"""The `imap` connection kind."""

from sabar.sdk import ConnectionKind


class Imap(ConnectionKind):
    """A connection to Imap."""

    title = "Imap"
