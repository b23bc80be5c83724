"""A base class for connections to an HTTP API, with the usual authentication and test."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, model_validator

from sabar.contracts.failures import SabarError
from sabar.contracts.web import HttpRequest
from sabar.sdk.auth import BasicAuth
from sabar.sdk.authenticated import Authenticated
from sabar.sdk.connections import CheckReport
from sabar.sdk.fields import Advanced, HeaderName, Username, WebAddress
from sabar.sdk.headers import with_headers as with_headers
from sabar.sdk.headers import with_secret as with_secret
from sabar.sdk.network import Network

_REFUSALS = (401, 403)
_NO_HEAD = (405, 501)
_REDIRECTS = frozenset(range(300, 400))
_PROBE_SECONDS = 5
_WRONG = "sabar-connection-test"


def secret_report(*, has_secret: bool, accepted: bool) -> CheckReport:
    """What a test can say of a secret. `accepted` means that a wrong one was refused, too."""
    if accepted:
        return CheckReport(["The secret was accepted, and a wrong one was refused"])
    if has_secret:
        doubt = "The secret was not checked: the server's answers do not show if it is right"
        return CheckReport(unchecked=[doubt])
    return CheckReport(unchecked=["The connection has no secret, and real calls may need one"])


def _token_report(*, accepted: bool) -> CheckReport:
    if accepted:
        return CheckReport(["The token was accepted, and a wrong one was refused"])
    doubt = "The token was not checked: the server's answers do not show if it is right"
    return CheckReport(["Sabar holds a token for this connection"], [doubt])


class HttpApi(Authenticated):
    """A server that takes a token, a key, Basic authentication or OAuth 2."""

    base_url: WebAddress = Field(title="Address", examples=["https://api.example.com"])
    """The secret and the allowance hold for this address only."""
    username: Annotated[Username | None, Advanced()] = Field(default=None, title="User name")
    """Only for Basic authentication. The secret is then the password."""
    auth_header: Annotated[HeaderName | None, Advanced()] = Field(
        default=None, title="Header for the secret", examples=["X-Api-Key"]
    )
    """A header that carries the secret as it is, not as a bearer token."""
    per_user: bool = Field(default=False, title="An account for each person")
    """With OAuth 2: each person who talks to an agent signs in, and it acts as them."""

    @model_validator(mode="after")
    def _has_people_to_sign_in(self) -> Self:
        oauth = self.oauth() if self.per_user else None
        if self.per_user and not (oauth and oauth.grant == "authorization_code"):
            raise ValueError("an account for each person needs OAuth 2, where a person signs in")
        return self

    def warnings(self) -> Sequence[str]:
        if self.username and self.auth_header:
            return ["`username` has no effect beside `auth_header`: remove one of them"]
        return []

    async def test(self, network: Network) -> CheckReport:
        status, host = await self.status(network), urlsplit(self.base_url).hostname
        if status == 401 and self.oauth():
            message = f"{host} refused a new token (HTTP 401). Check the scopes and the address"
            raise SabarError("http_auth", message)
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
        if self.oauth():
            report = _token_report(accepted=accepted)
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
            request = HttpRequest(method, self.base_url, stop_at=_REDIRECTS)
            if self.oauth():
                status = (await network.http(request)).status
            else:
                status = await network.status(self.authenticate(request))
            if status not in _NO_HEAD:
                break
        return status

    async def is_secret_accepted(self, network: Network, status: int) -> bool:
        """True if the secret, which got this status, passed where a wrong one is refused."""
        if (self.secret or self.oauth()) and status < 500 and status not in (*_REFUSALS, 429):
            with suppress(SabarError, TimeoutError):
                async with asyncio.timeout(_PROBE_SECONDS):
                    if self.oauth():
                        wrong = self.with_token(HttpRequest("GET", self.base_url), _WRONG)
                        return await network.status(wrong) in _REFUSALS
                    return await self._with_wrong_secret().status(network) in _REFUSALS
        return False

    def _with_wrong_secret(self) -> Self:
        # The user is made up as well, so that the refusal counts against no real account.
        wrong = {"secret": SecretStr(_WRONG), "username": self.username and _WRONG}
        if isinstance(self.auth, BasicAuth) and self.auth.username:
            return self.model_copy(update=wrong | {"auth": BasicAuth(username=_WRONG)})
        return self.model_copy(update=wrong)
