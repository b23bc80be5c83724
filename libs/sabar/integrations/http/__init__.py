"""The `http` connection kind."""

from sabar.sdk import HttpApi


class Http(HttpApi):
    """Any HTTP API, with a token, a key in a header or Basic authentication."""

    title = "HTTP API"
