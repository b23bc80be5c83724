"""A connection: the addresses, secrets and other fields that workflows use by name."""

from datetime import datetime
from operator import not_
from typing import Literal

from pydantic import ConfigDict, Field

from sabar.contracts.base import Contract, Json, UserInput
from sabar.contracts.health import Health
from sabar.contracts.patterns import HEADER_NAME as HEADER_NAME
from sabar.contracts.released_connections import DEFAULT_ADDRESSES as DEFAULT_ADDRESSES
from sabar.contracts.released_connections import MODEL_PROVIDERS as MODEL_PROVIDERS
from sabar.contracts.released_connections import Ceiling as Ceiling
from sabar.contracts.released_connections import ConnectionChange as ConnectionChange
from sabar.contracts.released_connections import NewConnection as NewConnection
from sabar.contracts.released_connections import Provider as Provider


class Allowance(UserInput):
    private: bool = False
    """The connection's host may be a private or loopback address."""
    http: bool = False
    """The connection may use plain HTTP, or any other protocol without encryption."""


class ConnectionType(Contract):
    """An installed connection kind, as a form needs to know it."""

    provider: str
    title: str
    fields_schema: dict[str, Json] = Field(serialization_alias="schema")
    """Its fields. A secret has `writeOnly`, and the keywords that begin with `x-` are hints."""


class OAuthState(Contract):
    """How a connection that uses OAuth stands."""

    grant: str
    state: Literal["connected", "not_connected", "reconnect_needed", "automatic", "per_user"]
    """With `automatic`, no person is needed. With `per_user`, each has their own grant."""
    reason: str | None = None
    """Why it is `reconnect_needed`."""
    addresses: tuple[str, ...] = ()
    """Those of its authorization server. The allowance covers them, and no call can go to them."""
    redirect_url: str | None = None
    """The address to register with the provider."""
    scopes: tuple[str, ...] = ()
    """Those that were granted."""
    connected_at: datetime | None = None
    connected_by: str | None = None
    attempt_error: str | None = None
    """Why the latest consent failed. The next one that begins clears it."""
    attempt_failed_at: datetime | None = None


class Connection(Contract):
    """What may be shown of a connection: never a secret. Its kind may add fields to these."""

    model_config = ConfigDict(extra="allow")

    name: str
    provider: str
    base_url: str | None = None
    auth_header: str | None = None
    api: str | None = None
    username: str | None = None
    host_key: str | None = None
    sender: str | None = None
    max_concurrency: int | None = None
    requests_per_minute: int | None = None
    other_addresses: tuple[str, ...] = ()
    """The values of its address fields other than `base_url` and OAuth's."""
    address: str | None = None
    """All its addresses, with a space between them. This is what `seen_at` is compared with."""
    has_secret: bool = False
    secrets: tuple[str, ...] = ()
    """The names of the secrets that are set."""
    secret_files: dict[str, str] = Field(default_factory=dict, exclude_if=not_)
    """The mounted file that holds each of those which Sabar does not store."""
    allowance: Allowance = Allowance()
    warnings: tuple[str, ...] = ()
    """About fields that were given and have no effect."""
    oauth: OAuthState | None = Field(default=None, exclude_if=not_)
    outage: Health | None = Field(default=None, exclude_if=not_)
    """Set while its service is down or limits its rate, and while it recovers."""
    vouches_for_people: bool | None = Field(default=None, exclude_if=lambda value: value is None)
    """An owner set or confirmed its addresses and secrets. Absent if its kind names nobody."""

    def __hash__(self) -> int:
        # Clients are kept by connection, and `secret_files` has no hash.
        return hash((self.name, self.provider, self.address))

    def addresses(self) -> tuple[str, ...]:
        return (self.base_url, *self.other_addresses) if self.base_url else self.other_addresses
