"""The base class of connection kinds, which the `sabar.connections` entry points name."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import ConfigDict, Field

from sabar.contracts.base import UserInput
from sabar.contracts.connections import Ceiling
from sabar.contracts.failures import SabarError
from sabar.contracts.web import HttpRequest
from sabar.sdk.auth import OAuth2, OAuthClient
from sabar.sdk.fields import Advanced
from sabar.sdk.headers import with_headers
from sabar.sdk.network import Network


@dataclass(frozen=True)
class CheckReport:
    """The result of a connection's test that passed."""

    checked: Sequence[str] = ()
    """A sentence for each thing that was found to work."""
    unchecked: Sequence[str] = ()
    """A sentence for each thing that the test could not find out."""
    host_key: str | None = None
    """The fingerprint of the key that the server showed, where the kind pins one."""


class ConnectionKind(UserInput):
    """A kind of connection. Its fields are the connection's, and the entry point names it."""

    model_config = ConfigDict(hide_input_in_errors=True, validate_default=True)

    title: ClassVar[str]
    """What forms call it."""
    translations: ClassVar[Mapping[str, Mapping[str, str]]] = {}
    """By language, its titles, help and test sentences: `{"fr": {"Password": "Mot de passe"}}`."""
    features: ClassVar[frozenset[str]] = frozenset()
    """What it can do, for blocks that take `ConnectionOf(ProvidersWith(feature))`."""
    when_missing: ClassVar[Mapping[str, str]] = {}
    """By required field, the message for a connection that lacks it, in place of the usual one."""
    tested_by: ClassVar[Literal["tool-executor", "approval"]] = "tool-executor"
    """The service that makes its real calls, and so runs `test`."""
    why_untested: ClassVar[str] = "This kind of connection has no test"
    max_clients: ClassVar[int] = 8
    """The most clients that one process opens for one connection. Further calls wait."""
    setup_steps: ClassVar[tuple[str, ...]] = ()
    """What to do at the service, shown beside a trigger. `{url}` is the trigger's address."""
    names_people: ClassVar[bool] = False
    """Its secrets prove who is speaking, so an owner must confirm one that an editor has set up."""
    ignores_bodies: ClassVar[bool] = False
    """It authenticates a request without reading its body. A subclass does not inherit this."""

    max_concurrency: Annotated[Ceiling | None, Advanced()] = Field(
        default=None, title="Calls at once"
    )
    """The most calls in flight, over all replicas."""
    requests_per_minute: Annotated[Ceiling | None, Advanced()] = Field(
        default=None, title="Calls a minute"
    )
    """Calls begin evenly spaced, at no more than this rate."""

    async def test(self, network: Network) -> CheckReport:
        """Try the address and the secrets, with no cost or write. Raise a SabarError to fail."""
        raise SabarError("wrong_connection", self.why_untested)

    @classmethod
    def setup_snippet(cls, url: str) -> str | None:
        """Text to paste at the service while following `setup_steps`, such as an app's manifest."""
        return None

    def authenticate(self, request: HttpRequest) -> HttpRequest:
        """Add credentials to a request's headers, query or path. Its URL is whole."""
        return request

    @classmethod
    def takes_streams(cls) -> bool:
        """True if a request's files may be streamed, and so be absent when it is authenticated."""
        return bool(vars(cls).get("ignores_bodies"))

    def authenticates(self, url: str) -> bool:
        """False for a URL, at one of its addresses, that must get no credentials."""
        return True

    def vendor_addresses(self) -> Sequence[str]:
        """Fixed addresses that its calls may go to as well. Give none if the user chose another."""
        return ()

    def oauth(self) -> OAuth2 | None:
        """How Sabar gets its tokens, if it uses OAuth. `secret` is the client's secret or key."""
        return None

    def with_token(self, request: HttpRequest, token: str) -> HttpRequest:
        """Add an access token to a request. With OAuth, it is called in place of `authenticate`."""
        return with_headers(request, {"Authorization": f"Bearer {token}"})

    async def discover_oauth(
        self, network: Network, redirect_url: str, known: OAuthClient | None
    ) -> OAuthClient | None:
        """Ask the server for what `oauth` leaves out, before a consent or a first token.

        Here `network.http` sends no credentials, and takes any URL that the egress policy allows.
        `known` is the last answer, so that a client need not be registered again.
        """
        return None

    def open_client(self, network: Network) -> AbstractAsyncContextManager[Any]:
        """Open a client, and close it on the way out. Sabar lends it to one call at a time."""
        raise SabarError("wrong_connection", f"The connection '{network.connection}' has no client")

    async def can_reuse(self, client: Any) -> bool:
        """Asked before an idle client is lent again. False closes it, and another is opened."""
        return True

    def derived_secrets(self) -> Sequence[str]:
        """Texts made from the secrets, such as a Basic token, which must be scrubbed too."""
        return ()

    def warnings(self) -> Sequence[str]:
        """A sentence for each doubtful field. Its secrets are not set when this is asked."""
        return ()

    @classmethod
    def discovers_oauth(cls) -> bool:
        return cls.discover_oauth is not ConnectionKind.discover_oauth

    @classmethod
    def has_test(cls) -> bool:
        return cls.test is not ConnectionKind.test
