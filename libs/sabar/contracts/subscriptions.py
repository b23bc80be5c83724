"""The request by which the API has a channel's service told where to send its messages."""

from sabar.contracts.messages import Message


class Subscribe(Message):
    org: str
    connection: str
    url: str | None
    """None has the service call no address."""
