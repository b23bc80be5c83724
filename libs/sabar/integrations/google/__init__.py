"""The `google` connection kind."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sabar.integrations.google.errors import Account, Refusal, failure_of
from sabar.sdk import (
    Advanced,
    CheckReport,
    ConnectionKind,
    HttpRequest,
    Json,
    MultilineSecret,
    Network,
    OAuth2,
    Username,
    WebAddress,
    When,
)

_GOOGLE = "https://www.googleapis.com"
_OWN_HOSTS = {
    "/v4/": "https://sheets.googleapis.com",
    "/gmail/": "https://gmail.googleapis.com",
    "/upload/gmail/": "https://gmail.googleapis.com",
}
"""By the start of its paths, each API that is not at `_GOOGLE`."""
_SCOPES: Mapping[str, Mapping[str, Sequence[str]]] = {
    "sheets": {"read": ["spreadsheets.readonly"], "edit": ["spreadsheets"]},
    "gmail": {"read": ["gmail.readonly"], "send": ["gmail.send"], "edit": ["gmail.modify"]},
    "drive": {"read": ["drive.readonly"], "edit": ["drive"]},
    "calendar": {"read": ["calendar.readonly"], "edit": ["calendar.events", "calendar.freebusy"]},
}
_PROBES = {
    # Sheets can list nothing, but it says "not found" only once all else is in order.
    "sheets": "v4/spreadsheets/sabar-connection-test?fields=spreadsheetId",
    "gmail": "gmail/v1/users/me/labels",
    "drive": "drive/v3/files?pageSize=1",
    "calendar": "calendar/v3/calendars/primary/events?maxResults=1",
}

_ACCESS_LABELS: dict[str, Json] = {
    "x-labels": {"none": "No access", "read": "Read", "send": "Send only", "edit": "Read and write"}
}

Access = Literal["none", "read", "edit"]


class Google(ConnectionKind):
    """For the Sheets, Gmail, Drive and Calendar blocks, as a person or as a service account."""

    title = "Google Workspace"
    ignores_bodies = True

    sign_in: Literal["person", "service_account"] = Field(
        default="person",
        title="Sign in as",
        json_schema_extra={
            "x-labels": {"person": "A person", "service_account": "A service account"}
        },
    )
    """A person consents once, in a browser. A service account has a key file."""
    client_id: Annotated[Username | None, When(sign_in=["person"])] = Field(
        default=None, title="Client ID", examples=["1234-abc.apps.googleusercontent.com"]
    )
    """Of an OAuth client of the type "Web application", made in the Google Cloud console."""
    secret: MultilineSecret | None = None
    """The OAuth client's secret, or the whole of the service account's JSON key file."""
    act_as: Annotated[Username | None, When(sign_in=["service_account"])] = Field(
        default=None, title="Act as", examples=["sales@example.com"]
    )
    """A user of your Workspace. An administrator must grant domain-wide delegation."""
    per_user: Annotated[bool, When(sign_in=["person"])] = Field(
        default=False, title="An account for each person"
    )
    """Each person who talks to an agent signs in, and it acts as them."""
    sheets: Access = Field(default="none", title="Sheets", json_schema_extra=_ACCESS_LABELS)
    """What workflows may do with spreadsheets."""
    gmail: Literal["none", "read", "send", "edit"] = Field(
        default="none", title="Gmail", json_schema_extra=_ACCESS_LABELS
    )
    """`send` cannot read. `edit` reads, sends, replies and labels."""
    drive: Access = Field(default="none", title="Drive", json_schema_extra=_ACCESS_LABELS)
    """What workflows may do with files."""
    calendar: Access = Field(default="none", title="Calendar", json_schema_extra=_ACCESS_LABELS)
    """What workflows may do with events."""
    base_url: Annotated[WebAddress, Advanced()] = Field(default=_GOOGLE, title="Address")
    """Another address replaces all of Google's, those for signing in too."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self._products():
            raise ValueError("give access to at least one of Sheets, Gmail, Drive and Calendar")
        secret = self.secret.get_secret_value() if self.secret else ""
        if self.sign_in == "service_account":
            if self.per_user:
                raise ValueError("a service account cannot be an account for each person")
            if secret and not self._service_account():
                raise ValueError("the secret of a service account is its whole JSON key file")
        elif self._service_account():
            raise ValueError("the secret is a key file, so sign in as a service account")
        elif secret.startswith("{"):
            raise ValueError("the secret is the client's secret alone, not the file that holds it")
        elif not self.client_id:
            raise ValueError("for a person to sign in, give the OAuth client's ID")
        return self

    def warnings(self) -> Sequence[str]:
        if self.sign_in == "person":
            return ["`act_as` has no effect when a person signs in"] if self.act_as else []
        if self.gmail != "none" and not self.act_as:
            return ["A service account has no mailbox: for Gmail, name a user in `act_as`"]
        return []

    def oauth(self) -> OAuth2:
        is_google = self.base_url == _GOOGLE
        token = "https://oauth2.googleapis.com" if is_google else f"{self.base_url}/oauth2"
        scopes = tuple(
            f"{_GOOGLE}/auth/{scope}"
            for product in self._products()
            for scope in _SCOPES[product][getattr(self, product)]
        )
        if self.sign_in == "service_account":
            return OAuth2(
                grant="jwt_bearer", token_url=f"{token}/token", scopes=scopes, subject=self.act_as
            )
        accounts = "https://accounts.google.com" if is_google else self.base_url
        return OAuth2(
            authorize_url=f"{accounts}/o/oauth2/v2/auth",
            token_url=f"{token}/token",
            client_id=self.client_id,
            client_auth="body",
            scopes=scopes,
            # Without both, Google gives no refresh token, or gives one only at the first consent.
            authorize_params={"access_type": "offline", "prompt": "consent"},
        )

    def vendor_addresses(self) -> Sequence[str]:
        return sorted(set(_OWN_HOSTS.values())) if self.base_url == _GOOGLE else []

    def with_token(self, request: HttpRequest, token: str) -> HttpRequest:
        for start, host in _OWN_HOSTS.items():
            if self.base_url == _GOOGLE and request.url.startswith(_GOOGLE + start):
                request = replace(request, url=host + request.url.removeprefix(_GOOGLE))
        return super().with_token(request, token)

    @asynccontextmanager
    async def open_client(self, network: Network) -> AsyncIterator[Account]:
        yield self._account(network)

    async def test(self, network: Network) -> CheckReport:
        account, checked, unchecked = self._account(network), [], []
        for product in self._products():
            name = product.title()
            response = await network.http(HttpRequest("GET", _PROBES[product]))
            if response.status != (404 if product == "sheets" else 200):
                failure = failure_of(response, name, "", account, writes=False)
                sends_only = getattr(self, product) == "send"
                if sends_only and isinstance(failure, Refusal) and failure.lacks_scope:
                    unchecked.append("Gmail may only send, so only a real mail can confirm it")
                    continue
                raise failure
            checked.append(f"{name} accepted the connection")
        if text := account.service_account:
            checked.append(f"It reaches the files and calendars that are shared with {text}")
        return CheckReport(checked, unchecked)

    def _products(self) -> list[str]:
        return [product for product in _SCOPES if getattr(self, product) != "none"]

    def _account(self, network: Network) -> Account:
        return Account(network.connection, None if self.act_as else self._service_account())

    def _service_account(self) -> str | None:
        """Its e-mail address, if the secret is a key file."""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            key = json.loads(self.secret.get_secret_value() if self.secret else "")
            return str(key["client_email"]) if key["private_key"] else None
        return None
