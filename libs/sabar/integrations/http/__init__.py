"""The `http` connection kind."""

from sabar.sdk import HttpApi


class Http(HttpApi):
    """Any HTTP API, with a token, a key, Basic authentication or OAuth 2."""

    title = "HTTP API"
    ignores_bodies = True
