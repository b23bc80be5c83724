"""The `searxng` connection kind."""

from pydantic import Field

from sabar.sdk import HttpApi, WebAddress


class Searxng(HttpApi):
    """A SearXNG server, for searching the web."""

    title = "SearXNG"

    base_url: WebAddress = Field(title="Address", examples=["https://search.example.com"])
    """The secret and the allowance hold for this address only."""
