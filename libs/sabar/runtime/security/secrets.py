"""Encrypting connection secrets, and keeping them out of what comes back."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sabar.contracts.connections import Connection
from sabar.contracts.failures import SabarError

_NONCE_BYTES = 12
_SHORTEST_SCRUBBED = 4
_ESCAPABLE = re.compile(r"[^A-Za-z0-9_.-]")
_SHORT_ESCAPES = {
    " ": ["+"],
    "/": ["\\/"],
    '"': ["&quot;"],
    "'": ["&apos;", "&#039;"],
    "&": ["&amp;"],
    "<": ["&lt;"],
    ">": ["&gt;"],
}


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


class Keyring:
    """AES-GCM keys by id. The first encrypts; the others still decrypt, for rotation."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        self._ciphers = {hashlib.sha256(key).hexdigest()[:8]: AESGCM(key) for key in keys}

    @property
    def ids(self) -> list[str]:
        return list(self._ciphers)

    def seal(self, secret: str, *, owner: str) -> str:
        """`owner` is authenticated, so a sealed secret copied elsewhere does not open."""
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
class Credentials:
    """A connection with its secret in the clear. It never leaves the process."""

    connection: Connection
    secret: str | None = field(default=None, repr=False)

    @property
    def headers(self) -> dict[str, str]:
        if self._basic:
            return {"Authorization": f"Basic {base64.b64encode(self._basic.encode()).decode()}"}
        if not self.secret:
            return {}
        if self.connection.auth_header:
            return {self.connection.auth_header: self.secret}
        return {"Authorization": f"Bearer {self.secret}"}

    def scrub(self, text: str) -> str:
        for spelling in self._spellings:
            text = spelling.sub("[secret]", text)
        return text

    def check_file(self, content: bytes) -> None:
        """Refuse a file that holds the secret. Scrubbing it would damage it."""
        # Latin-1 gives every byte a character of its own.
        text, plain = content.decode("latin-1"), (self.secret or "").encode()
        if self._spellings and (plain in content or any(s.search(text) for s in self._spellings)):
            name = self.connection.name
            message = f"The server sent a file that holds the secret of '{name}', so it is not kept"
            raise SabarError("secret_in_file", message)

    @property
    def _basic(self) -> str | None:
        connection = self.connection
        return (
            f"{connection.username}:{self.secret or ''}" if connection.uses_basic_auth() else None
        )

    @cached_property
    def _spellings(self) -> list[re.Pattern[str]]:
        """The forms in which a server is likely to echo the secret, longest first."""
        whole = self.secret or ""
        forms: list[str] = []
        if self._basic and whole:
            forms.append(
                _however_escaped(base64.b64encode(self._basic.encode()).decode().rstrip("="))
            )
        # With `auth_header`, a secret may start with a scheme: "Basic dXNlcg==".
        for secret in (whole, whole.rpartition(" ")[2]):
            if len(secret) >= _SHORTEST_SCRUBBED:
                encoded = base64.b64encode(secret.encode()).decode().rstrip("=")
                forms += map(_however_escaped, (encoded, secret))
                forms.append(re.escape(secret))
        return [re.compile(form) for form in dict.fromkeys(forms)]


def _however_escaped(text: str) -> str:
    """A pattern for the text in JSON, a URL or HTML. Each encoder escapes its own set of signs."""
    return "".join(_sign(each) if _ESCAPABLE.match(each) else re.escape(each) for each in text)


def _sign(sign: str) -> str:
    units = sign.encode("utf-16-be").hex(" ", 2).split()
    forms = (
        "".join(f"\\u{unit}" for unit in units),
        "".join(f"%{byte:02x}" for byte in sign.encode()),
        f"&#{ord(sign)};",
        f"&#x{ord(sign):x};",
        *_SHORT_ESCAPES.get(sign, ()),
        json.dumps(sign)[1:-1],
        sign,
    )
    # Atomic, or a run of backslashes would take exponential time.
    return f"(?>(?i:{'|'.join(map(re.escape, forms))}))"
