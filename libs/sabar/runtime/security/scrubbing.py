"""Remove secrets from what servers send back, however they have escaped them."""

import base64
import json
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from traceback import format_exception

from sabar.contracts.base import Json
from sabar.contracts.effort import expect
from sabar.contracts.failures import SabarError

_MASK = "[secret]"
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


class Scrubber:
    def __init__(self, secrets: Sequence[str]) -> None:
        self.secrets = secrets

    def scrub(self, text: str) -> str:
        if len(text) < self._shortest:
            return text
        for spelling in self._spellings:
            expect(len(text) / 200)
            text = spelling.sub(_MASK, text)
        return text

    def scrub_json(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.scrub(value)
        if isinstance(value, dict):
            expect(len(value))
            return {self.scrub_json(key): self.scrub_json(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            expect(len(value))
            return [self.scrub_json(each) for each in value]
        return _MASK if type(value) is int and str(value) in self.secrets else value

    def scrub_error(self, error: SabarError) -> SabarError:
        """The same error, changed in place so that it keeps its class."""
        message = self.scrub(error.failure.message)
        error.args, error.failure = (
            (message,),
            error.failure.model_copy(update={"message": message}),
        )
        return error

    def scrub_traceback(self, error: BaseException) -> str:
        return self.scrub("".join(format_exception(error)))

    def is_in(self, content: bytes) -> bool:
        # Latin-1 gives every byte a character of its own.
        text = content.decode("latin-1")
        plain = (each.encode() for each in self.secrets if len(each) >= _SHORTEST_SCRUBBED)
        return any(each in content for each in plain) or any(
            spelling.search(text) for spelling in self._spellings
        )

    @cached_property
    def _shortest(self) -> int:
        """No spelling of a secret is shorter than its last word."""
        return min((len(each.rpartition(" ")[2]) for each in self.secrets), default=0)

    @cached_property
    def _spellings(self) -> list[re.Pattern[str]]:
        return _spellings(tuple(self.secrets))


@lru_cache(512)
def _spellings(secrets: tuple[str, ...]) -> list[re.Pattern[str]]:
    """The forms in which a server is likely to echo the secrets."""
    # With `auth_header`, a secret may start with a scheme: "Basic dXNlcg==".
    parts = {part for each in secrets for part in (each, each.rpartition(" ")[2])}
    # Longest first, or a secret that begins another would leave the other's end.
    ordered = sorted(parts, key=lambda part: (-len(part), part))
    return [form for each in ordered if len(each) >= _SHORTEST_SCRUBBED for form in _forms(each)]


@lru_cache(2048)
def _forms(secret: str) -> list[re.Pattern[str]]:
    """Kept, as a token can be long, and most of a grant's stay the same when one is renewed."""
    encoded = base64.b64encode(secret.encode(errors="replace")).decode().rstrip("=")
    forms = *map(_however_escaped, (encoded, secret)), re.escape(secret)
    return [re.compile(form) for form in dict.fromkeys(forms)]


def _however_escaped(text: str) -> str:
    """A pattern for the text in JSON, a URL or HTML. Each encoder escapes its own set of signs."""
    return "".join(_sign(each) if _ESCAPABLE.match(each) else re.escape(each) for each in text)


def _sign(sign: str) -> str:
    units = sign.encode("utf-16-be", "replace").hex(" ", 2).split()
    forms = (
        "".join(f"\\u{unit}" for unit in units),
        "".join(f"%{byte:02x}" for byte in sign.encode(errors="replace")),
        f"&#{ord(sign)};",
        f"&#x{ord(sign):x};",
        *_SHORT_ESCAPES.get(sign, ()),
        json.dumps(sign)[1:-1],
        sign,
    )
    # Atomic, or a run of backslashes would take exponential time.
    return f"(?>(?i:{'|'.join(map(re.escape, forms))}))"
