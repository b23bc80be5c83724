"""Check that a webhook's body was signed by its sender."""

import hmac
import time
from collections.abc import Callable, Mapping
from typing import Literal

from sabar.contracts.failures import SabarError

Scheme = Literal["standard", "github", "stripe"]

_TOLERANCE_SECONDS = 300


def verify(scheme: Scheme, secret: str | None, headers: Mapping[str, str], body: bytes) -> None:
    """Raise `bad_signature` unless the headers hold a signature of the body."""
    reason = _SCHEMES[scheme](secret, headers, body) if secret else "its connection has no secret"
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
