"""The `slack` connection kind."""

from sabar.sdk import ConnectionKind


class Slack(ConnectionKind):
    """A connection to Slack."""

    title = "Slack"
