"""Make tokens and keys, encrypt connections' secrets, and hold them once decrypted."""

import base64
import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import SecretStr

from sabar.contracts.base import Json
from sabar.contracts.connections import Connection
from sabar.contracts.failures import SabarError, TooNew, explain
from sabar.contracts.web import HttpRequest
from sabar.runtime.connections.kinds import kind_of
from sabar.runtime.connections.validation import InvalidFields, instantiate
from sabar.runtime.formats.urls import as_written, with_query
from sabar.runtime.security.origins import same_origin
from sabar.runtime.security.scrubbing import Scrubber
from sabar.sdk import ConnectionKind

_NONCE_BYTES = 12
_WRONG = "sabar-connection-test"

Waiting = Callable[[], AbstractContextManager[None]]
"""Gives a context that is held while a request waits for its token."""


def new_api_key() -> str:
    return f"sabar_{new_token()}"


def new_token() -> str:
    return os.urandom(32).hex()


def digest_of(token: str) -> str:
    # A token is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()


def sealed_by(sealed: str) -> str:
    """The id of the key that opens a sealed secret."""
    return sealed.partition(":")[0]


def new_key() -> str:
    return base64.b64encode(os.urandom(32)).decode()


def decode_key(text: str) -> bytes:
    try:
        key = base64.b64decode(text.strip(), validate=True)
    except ValueError:
        key = b""
    if len(key) != 32:
        raise ValueError("a key is 32 bytes in base64; `openssl rand -base64 32` makes one")
    return key


@dataclass(frozen=True)
class SealedSecret:
    org: str
    connection_id: str
    """As ORG/NAME."""
    field: str
    sealed: str
    grant_id: str | None = None
    """Set if it belongs to one of the connection's OAuth grants."""
    consent_id: str | None = None
    """Set if it belongs to a person's consent that is under way."""


class Keyring:
    """AES-GCM keys by id. The first encrypts; the others still decrypt, for rotation."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        self._ciphers = {hashlib.sha256(key).hexdigest()[:8]: AESGCM(key) for key in keys}

    @property
    def ids(self) -> list[str]:
        return list(self._ciphers)

    def seal(self, secret: str, *, owner: str) -> str:
        """Encrypt a secret. `owner` is authenticated, so a copy stored elsewhere does not open."""
        if not self._ciphers:
            raise SabarError(
                "no_encryption_key",
                "Secrets cannot be stored until the server's administrator gives Sabar an "
                "encryption key (SABAR_ENCRYPTION_KEYS)",
            )
        key_id, cipher = next(iter(self._ciphers.items()))
        nonce = os.urandom(_NONCE_BYTES)
        box = nonce + cipher.encrypt(nonce, secret.encode(), owner.encode())
        return f"{key_id}:{base64.b64encode(box).decode()}"

    def open(self, sealed: str, *, owner: str) -> str:
        key_id, _, encoded = sealed.partition(":")
        box = base64.b64decode(encoded)
        try:
            cipher = self._ciphers[key_id]
            return cipher.decrypt(box[:_NONCE_BYTES], box[_NONCE_BYTES:], owner.encode()).decode()
        except (KeyError, InvalidTag):
            raise SabarError(
                "secret_unreadable",
                f"A connection's secret does not open without the encryption key {key_id}. Set the "
                "secret again, or ask the server's administrator to add that key "
                "(SABAR_ENCRYPTION_KEYS)",
            ) from None


@dataclass(frozen=True)
class Signed:
    """A request that is ready to be sent."""

    request: HttpRequest = field(repr=False)
    token: str | None = field(default=None, repr=False)
    """The OAuth access token that it carries."""


class TokenSource(Protocol):
    """The access tokens of one grant."""

    @property
    def secrets(self) -> tuple[str, ...]:
        """Its tokens, present and recent, for scrubbing."""

    async def token(self, credentials: "Credentials") -> str: ...

    async def replace(self, refused: str) -> None:
        """See to it that `token` gives another than this one, or raise."""


@dataclass(frozen=True)
class Credentials:
    """A connection with its secrets in the clear. It never leaves the process."""

    connection: Connection
    secret: str | None = field(default=None, repr=False)
    """The field called `secret`, which most kinds have."""
    other_secrets: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    tokens: TokenSource | None = field(default=None, repr=False, hash=False)
    """Set if the connection uses OAuth."""

    @property
    def secrets(self) -> dict[str, str]:
        """Those that are set, by name."""
        return {**({"secret": self.secret} if self.secret else {}), **self.other_secrets}

    @property
    def secret_values(self) -> tuple[str, ...]:
        return tuple(self.secrets.values())

    @cached_property
    def kind(self) -> ConnectionKind:
        """The kind's instance. Raises `invalid_setting` if it lacks a field that it needs."""
        connection, kind = self.connection, kind_of(self.connection)
        stored = dict(connection) | self.secrets
        try:
            own = {name: value for name, value in stored.items() if name in kind.model_fields}
            return instantiate(connection.provider, kind, own)
        except InvalidFields as error:
            reason = explain({**each, "loc": each["loc"][1:]} for each in error.problems)
            message = (
                f"The connection '{connection.name}' cannot be used until it is changed: {reason}"
            )
            raise SabarError("invalid_setting", message) from None

    async def sign(self, request: HttpRequest, waiting: Waiting = nullcontext) -> Signed:
        """Authenticate a request that is about to be sent, with a token if the kind uses OAuth.

        Raises `reconnect_needed` if there is no grant, and a retryable error in an outage.
        """
        if self.tokens is None or not self.kind.authenticates(request.url):
            return Signed(self.authenticate(request))
        with waiting():
            token = await self.tokens.token(self)
        return Signed(self._checked(request, self.kind.with_token(request, token)), token)

    async def refused(self, signed: Signed, waiting: Waiting = nullcontext) -> bool:
        """Report a 401. True if the request is worth signing and sending once more.

        Raises as `sign` does.
        """
        if self.tokens is None or signed.token is None:
            return False
        with waiting():
            await self.tokens.replace(signed.token)
        return True

    def authenticate(self, request: HttpRequest) -> HttpRequest:
        """The request with the kind's fixed credentials, and with its query inside its URL."""
        is_meant = self.kind.authenticates(request.url)
        return self._checked(request, self.kind.authenticate(request) if is_meant else request)

    def _checked(self, request: HttpRequest, signed: HttpRequest) -> HttpRequest:
        if signed.url == request.url and not signed.query:
            return signed
        try:
            url = with_query(as_written(signed.url), signed.query)
            is_own = same_origin(url, self.connection)
        except ValueError:
            is_own = False
        if not is_own:
            raise self.led_outside()
        return replace(signed, url=str(url), query=())

    def led_outside(self) -> SabarError:
        """The refusal of a URL that would take the secrets to another server."""
        message = f"The request led outside the address of '{self.connection.name}'"
        return SabarError("invalid_url", message)

    def with_wrong_secrets(self) -> "Credentials":
        """Made-up credentials: a server that takes these too has not checked the real ones."""
        secrets = dict.fromkeys(self.secrets, _WRONG)
        wrong = Credentials(self.connection, secrets.pop("secret", None), secrets)
        # Not validated again, as a kind may require a form of its secrets.
        changes = dict.fromkeys(self.secrets, SecretStr(_WRONG))
        vars(wrong)["kind"] = self.kind.model_copy(update=changes)
        return wrong

    @property
    def scrubber(self) -> Scrubber:
        """For its secrets, and for the tokens that it has had so far."""
        if self.tokens is None:
            return self._own_scrubber
        return Scrubber([*self._own_scrubber.secrets, *self.tokens.secrets])

    @cached_property
    def _own_scrubber(self) -> Scrubber:
        derived: Sequence[str] = ()
        # A connection that cannot be used has sent nothing that was derived from its secrets.
        with suppress(SabarError, TooNew):
            derived = self.kind.derived_secrets()
        return Scrubber([*derived, *self.secret_values])

    def scrub(self, text: str) -> str:
        return self.scrubber.scrub(text)

    def scrub_json(self, value: Json) -> Json:
        return self.scrubber.scrub_json(value)

    def check_file(self, content: bytes) -> None:
        """Refuse a file that holds a secret. Scrubbing it would damage it."""
        if self.scrubber.is_in(content):
            name = self.connection.name
            message = f"The server sent a file that holds the secret of '{name}', so it is not kept"
            raise SabarError("secret_in_file", message)
