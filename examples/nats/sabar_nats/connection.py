"""The `nats` connection kind."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Annotated, ClassVar

from pydantic import Field

from sabar.sdk import Address, CheckReport, ConnectionKind, ConnectionOf, Network, Secret, Username
from sabar_nats.client import NatsClient

NatsConnection = Annotated[str, ConnectionOf(("nats",))]
"""The type of a block's setting that names such a connection."""


class Nats(ConnectionKind):
    """A NATS server, with JetStream."""

    title = "NATS"
    translations: ClassVar[Mapping[str, Mapping[str, str]]] = {
        "fr": {
            "A NATS server, with JetStream.": "Un serveur NATS, avec JetStream.",
            "Address": "Adresse",
            "tls:// needs a server that has handshake_first.": (
                "tls:// demande un serveur qui a handshake_first."
            ),
            "User name": "Nom d\u2019utilisateur",
            "Password": "Mot de passe",
            "Signing secret": "Secret de signature",
            "Signs the messages that are pushed to Sabar.": "Signe les messages envoyés à Sabar.",
            "The server accepted the password": "Le serveur a accepté le mot de passe",
            "Only a pushed message can check the signing secret": (
                "Seul un message envoyé peut vérifier le secret de signature"
            ),
        }
    }

    base_url: Annotated[str, Address("nats", "tls")] = Field(
        title="Address", examples=["nats://nats.example.com:4222"]
    )
    """tls:// needs a server that has handshake_first."""
    username: Username = Field(title="User name")
    password: Secret = Field(title="Password")
    signing_secret: Secret | None = Field(None, title="Signing secret")
    """Signs the messages that are pushed to Sabar."""

    @asynccontextmanager
    async def open_client(self, network: Network) -> AsyncIterator[NatsClient]:
        async with network.tcp(self.base_url, 4222, tls=self.base_url.startswith("tls:")) as stream:
            client = NatsClient(*stream)
            await client.log_in(self.username, self.password.get_secret_value())
            yield client

    async def can_reuse(self, client: NatsClient) -> bool:
        await client.ping()
        return True

    async def test(self, network: Network) -> CheckReport:
        async with self.open_client(network):
            return CheckReport(
                checked=["The server accepted the password"],
                unchecked=["Only a pushed message can check the signing secret"],
            )
