"""Check that a webhook's request comes from its sender, by a signature or a token."""

import base64
import hmac
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from sabar.contracts.failures import SabarError

Scheme = Literal["standard", "github", "stripe", "hmac", "token"]
Algorithm = Literal["sha256", "sha512", "sha1"]

_TOLERANCE_SECONDS = 300
_LABEL = re.compile(r"^[\w-]{1,12}=")


@dataclass(frozen=True)
class HmacRecipe:
    """How a sender that follows none of the named schemes signs."""

    header: str
    algorithm: Algorithm
    signs: str
    """The signed text, in which <body> and <time> stand for those."""
    timestamp_header: str | None

    def refusal(self, secret: str, headers: Mapping[str, str], body: bytes) -> str | None:
        if (given := headers.get(self.header)) is None:
            return f"{self.header} is missing"
        signed_at = headers.get(self.timestamp_header, "") if self.timestamp_header else ""
        if self.timestamp_header:
            if not (signed_at.isdecimal() and len(signed_at) < 14):
                return f"{self.timestamp_header} is missing or is not a Unix time"
            seconds = int(signed_at) / (1000 if len(signed_at) == 13 else 1)
            if abs(time.time() - seconds) > _TOLERANCE_SECONDS:
                return f"its time is more than {_TOLERANCE_SECONDS} seconds from now"
        content = self.signs.replace("<time>", signed_at).encode().replace(b"<body>", body)
        digest = hmac.digest(secret.encode(), content, self.algorithm)
        spellings = digest.hex().encode(), digest.hex().upper().encode(), base64.b64encode(digest)
        sent = [_LABEL.sub("", each).encode() for each in re.split(r"[\s,]+", given)]
        matches = any(hmac.compare_digest(one, other) for one in spellings for other in sent)
        return None if matches else "it does not match"


def verify_token(secret: str | None, given: object, place: str) -> None:
    """Raise `unauthenticated` unless what was found at this place is the secret."""
    if not secret:
        reason = "its connection has no secret"
    elif not isinstance(given, str):
        reason = f"{place} is missing"
    else:
        sent = given, re.sub(r"(?i)^bearer +", "", given)
        if any(hmac.compare_digest(secret.encode(), each.encode()) for each in sent):
            return
        reason = "it does not match"
    raise SabarError("unauthenticated", f"The token was refused: {reason}")


def verify(
    scheme: Scheme,
    secret: str | None,
    headers: Mapping[str, str],
    body: bytes,
    recipe: HmacRecipe | None = None,
) -> None:
    """Raise `bad_signature` unless the headers hold a signature of the body."""
    check = recipe.refusal if recipe else _SCHEMES[scheme]
    reason = check(secret, headers, body) if secret else "its connection has no secret"
    if reason:
        raise SabarError("bad_signature", f"The {scheme} signature was refused: {reason}")


def _standard(secret: str, headers: Mapping[str, str], body: bytes) -> str | None:
    # Here, as every command loads the blocks and this import is slow.
    from standardwebhooks import Webhook, WebhookVerificationError
    from standardwebhooks.webhooks import EmptyWebhookSecretError

    try:
        webhook = Webhook(secret)
    except (ValueError, EmptyWebhookSecretError):
        return "the connection's secret is not base64, as in whsec_…"
    try:
        webhook.verify(body, dict(headers), json_parse=False)
    except WebhookVerificationError as error:
        return str(error)
    return None


def _github(secret: str, headers: Mapping[str, str], body: bytes) -> str | None:
    given = headers.get("x-hub-signature-256")
    if given is None:
        return "X-Hub-Signature-256 is missing"
    return None if _matches(secret, body, given.removeprefix("sha256=")) else "it does not match"


def _stripe(secret: str, headers: Mapping[str, str], body: bytes) -> str | None:
    fields = [
        part.strip().partition("=") for part in headers.get("stripe-signature", "").split(",")
    ]
    signed_at = next((value for name, _, value in fields if name == "t"), "")
    if not (signed_at.isdecimal() and len(signed_at) < 12):
        return "Stripe-Signature is missing or has no time"
    if abs(time.time() - int(signed_at)) > _TOLERANCE_SECONDS:
        return f"its time is more than {_TOLERANCE_SECONDS} seconds from now"
    # Stripe sends one signature per secret while a secret is being replaced.
    given = [value for name, _, value in fields if name == "v1"]
    return (
        None if _matches(secret, f"{signed_at}.".encode() + body, *given) else "it does not match"
    )


def _matches(secret: str, content: bytes, *given: str) -> bool:
    expected = hmac.new(secret.encode(), content, "sha256").hexdigest().encode()
    return any(hmac.compare_digest(expected, each.lower().encode()) for each in given)


_SCHEMES: dict[Scheme, Callable[[str, Mapping[str, str], bytes], str | None]] = {
    "standard": _standard,
    "github": _github,
    "stripe": _stripe,
}
