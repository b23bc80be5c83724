"""A base class for connections to an HTTP API, with the usual authentication and test."""

import asyncio
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr

from sabar.contracts.failures import SabarError
from sabar.contracts.web import HttpRequest
from sabar.sdk.connections import CheckReport, ConnectionKind
from sabar.sdk.fields import HeaderName, Secret, Username, WebAddress
from sabar.sdk.network import Network

_REFUSALS = (401, 403)
_NO_HEAD = (405, 501)
_PROBE_SECONDS = 5
_WRONG = "sabar-connection-test"


def with_headers(request: HttpRequest, headers: Mapping[str, str]) -> HttpRequest:
    """The request with these headers, in place of any with the same names in any letter case."""
    names = {name.lower() for name in headers}
    kept = {name: value for name, value in request.headers.items() if name.lower() not in names}
    return replace(request, headers={**kept, **headers})


def with_secret(request: HttpRequest, secret: SecretStr | None, header: str | None) -> HttpRequest:
    """The request with the secret in `header` as it is, or else as a bearer token."""
    if not secret:
        return request
    text = secret.get_secret_value()
    return with_headers(request, {header: text} if header else {"Authorization": f"Bearer {text}"})


def secret_report(*, has_secret: bool, accepted: bool) -> CheckReport:
    """What a test can say of a secret. `accepted` means that a wrong one was refused, too."""
    if accepted:
        return CheckReport(["The secret was accepted, and a wrong one was refused"])
    if has_secret:
        doubt = "The secret was not checked: the server's answers do not show if it is right"
        return CheckReport(unchecked=[doubt])
    return CheckReport(unchecked=["The connection has no secret, and real calls may need one"])


class HttpApi(ConnectionKind):
    """A server that takes a bearer token, a secret in a header, or Basic authentication."""

    base_url: WebAddress = Field(title="Address", examples=["https://api.example.com"])
    """The secret and the allowance hold for this address only."""
    secret: Secret | None = None
    """An API key, a token or a password."""
    username: Username | None = Field(default=None, title="User name")
    """Only for Basic authentication. The secret is then the password."""
    auth_header: HeaderName | None = Field(
        default=None, title="Header for the secret", examples=["X-Api-Key"]
    )
    """A header that carries the secret as it is, not as a bearer token."""

    def authenticate(self, request: HttpRequest) -> HttpRequest:
        if token := self._basic_token():
            return with_headers(request, {"Authorization": f"Basic {token}"})
        return with_secret(request, self.secret, self.auth_header)

    def derived_secrets(self) -> Sequence[str]:
        token = self._basic_token()
        return [token.rstrip("=")] if token and self.secret else []

    def warnings(self) -> Sequence[str]:
        if self.username and self.auth_header:
            return ["`username` has no effect beside `auth_header`: remove one of them"]
        return []

    async def test(self, network: Network) -> CheckReport:
        status, host = await self.status(network), urlsplit(self.base_url).hostname
        if status == 401:
            message = (
                f"{host} refused the secret (HTTP 401). Check it, and how this server wants it sent"
                if self.secret
                else f"{host} asks for a secret (HTTP 401), and the connection has none"
            )
            raise SabarError("http_auth", message)
        if status >= 500:
            raise SabarError("http_status", f"{host} was reached, but it failed (HTTP {status})")
        accepted = await self.is_secret_accepted(network, status)
        report = secret_report(has_secret=bool(self.secret), accepted=accepted)
        unchecked = list(report.unchecked)
        if status >= 300:
            unchecked.append(
                f"The address itself answers HTTP {status}, "
                "so only a real call can confirm its path"
            )
        reached = f"The server was reached, and answered HTTP {status}"
        return CheckReport([reached, *report.checked], unchecked)

    async def status(self, network: Network) -> int:
        """What the address itself answers to HEAD, or to GET if it does not support HEAD."""
        for method in ("HEAD", "GET"):
            status = await network.status(self.authenticate(HttpRequest(method, self.base_url)))
            if status not in _NO_HEAD:
                break
        return status

    async def is_secret_accepted(self, network: Network, status: int) -> bool:
        """True if the secret, which got this status, passed where a wrong one is refused."""
        if self.secret and status < 500 and status not in (*_REFUSALS, 429):
            with suppress(SabarError, TimeoutError):
                async with asyncio.timeout(_PROBE_SECONDS):
                    return await self._with_wrong_secret().status(network) in _REFUSALS
        return False

    def _with_wrong_secret(self) -> Self:
        # The user is made up as well, so that the refusal counts against no real account.
        wrong = {"secret": SecretStr(_WRONG), "username": self.username and _WRONG}
        return self.model_copy(update=wrong)

    def _basic_token(self) -> str | None:
        if not self.username or self.auth_header:
            return None
        password = self.secret.get_secret_value() if self.secret else ""
        return b64encode(f"{self.username}:{password}".encode()).decode()
