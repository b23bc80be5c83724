"""The `ssh` connection kind."""

import asyncio
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, ClassVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from sabar.sdk import (
    Address,
    BoundToAddress,
    CheckReport,
    ConnectionKind,
    MultilineSecret,
    Network,
    Username,
    fingerprint,
)

if TYPE_CHECKING:
    from asyncssh import SSHClientConnection


def _host_only(url: object) -> object:
    parts = urlsplit(url.strip() if isinstance(url, str) else "")
    if parts.scheme == "ssh" and (parts.username is not None or parts.path.strip("/")):
        raise ValueError(
            "write an address such as ssh://example.com or ssh://example.com:2222; "
            "the account goes in `username`"
        )
    return url


HostKey = Annotated[str, Field(max_length=4000), AfterValidator(fingerprint)]
SshAddress = Annotated[str, Field(max_length=2000), Address("ssh"), BeforeValidator(_host_only)]


class Ssh(ConnectionKind):
    """A server that runs commands over SSH."""

    title = "SSH"
    when_missing: ClassVar[Mapping[str, str]] = {"username": "an ssh connection needs a `username`"}

    base_url: SshAddress = Field(title="Address", examples=["ssh://server.example.com:22"])
    """The secret and the allowance hold for this address only."""
    secret: MultilineSecret | None = None
    """A password, or a private key without a passphrase."""
    username: Username = Field(title="User name")
    """The account whose password or key is the secret."""
    host_key: Annotated[HostKey | None, BoundToAddress()] = Field(
        None, title="Host key\u2019s fingerprint (Test shows it)"
    )
    """The server's SHA-256 fingerprint, or its public key."""

    async def test(self, network: Network) -> CheckReport:
        (await self.log_in(network)).close()
        checked = ["The server showed the pinned host key", "The server accepted the login"]
        return CheckReport(checked, host_key=self.host_key)

    async def log_in(self, network: Network) -> "SSHClientConnection":
        # The library is slow to import: only on first use, and not on the event loop.
        login = await asyncio.to_thread(import_module, f"{__name__}.login")
        session: SSHClientConnection = await login.log_in(self, network)
        return session
