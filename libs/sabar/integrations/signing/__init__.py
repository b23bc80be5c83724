"""The `signing` connection kind."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

from sabar.sdk import ConnectionKind, Secret, WebAddress


class Signing(ConnectionKind):
    """A secret that signs webhooks, notices of approvals, or the identities of a chat's users."""

    title = "Webhook signature"
    when_missing: ClassVar[Mapping[str, str]] = {"secret": "a signing connection needs a secret"}
    names_people = True
    why_untested = "A signing connection calls no server, so there is nothing to test"

    base_url: WebAddress | None = Field(
        None, title="Address", examples=["https://example.com/hook"]
    )
    """Only for alerts and notices of approvals, which are sent to this address."""
    secret: Secret
    """The secret that the other side has too."""
