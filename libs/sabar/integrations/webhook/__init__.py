"""The `webhook` connection kind."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from sabar.sdk import ConnectionKind, HttpRequest, Secret, WebAddress

_SHORTEST_TOKEN = 12


class SecretWebhook(ConnectionKind):
    """A webhook that takes alerts, and whose address is its secret, as in Slack."""

    title = "Webhook with a secret address"
    when_missing: ClassVar[Mapping[str, str]] = {
        "secret": "a webhook connection needs its whole address as the secret"
    }
    why_untested = "A webhook is tried by sending the test of an alert rule"

    base_url: WebAddress = Field(title="Start of the address", examples=["https://hooks.slack.com"])
    """The part of the address that may be shown."""
    secret: Secret = Field(title="Whole address")
    """The address that the receiver gave you."""

    @model_validator(mode="after")
    def _begins_with_the_address(self) -> Self:
        if not self._rest.startswith(("/", "?")) or " " in self._rest:
            raise ValueError("the whole address begins with the start of the address, and goes on")
        return self

    @property
    def _rest(self) -> str:
        return self.secret.get_secret_value().removeprefix(self.base_url)

    def authenticate(self, request: HttpRequest) -> HttpRequest:
        return replace(request, url=self.base_url + self._rest)

    def derived_secrets(self) -> Sequence[str]:
        """A server's error may quote the path, or one token of it."""
        parts = urlsplit(self._rest)
        values = (pair.partition("=")[2] for pair in parts.query.split("&"))
        tokens = (self._rest, *parts.path.split("/"), *values)
        return [each for each in tokens if len(each) >= _SHORTEST_TOKEN]
