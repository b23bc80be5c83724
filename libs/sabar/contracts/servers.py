"""Commands on a server, as blocks see them, and the keys that servers are known by."""

import re
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

CHECK_SECONDS = 25
"""How long a server has to accept a connection and its user."""


@dataclass(frozen=True, slots=True)
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str
    truncated: bool


def fingerprint(written: str) -> str:
    """From a fingerprint or a public key, with whatever OpenSSH's tools print around one."""
    found: set[str] = set(re.findall(r"SHA256:[A-Za-z0-9+/]{43}(?![A-Za-z0-9+/])", written))
    for key in re.findall(r"(?:ssh|ecdsa)-\S+ (AAAA[A-Za-z0-9+/=]{60,})", written):
        with suppress(ValueError):
            found.add(f"SHA256:{b64encode(sha256(b64decode(key)).digest()).decode().rstrip('=')}")
    if len(found) != 1:
        raise ValueError("give one fingerprint, as in SHA256:…, or one public key")
    return found.pop()
