"""Check that a request comes from Slack, and is recent."""

import hmac
import time

from sabar.sdk import PushRequest, SabarError

_TOLERANCE_SECONDS = 300


def verify(request: PushRequest, signing_secret: str) -> None:
    """Raise `bad_signature` unless the request was signed with this secret in the last minutes."""
    timestamp = request.headers.get("x-slack-request-timestamp", "")
    signature = request.headers.get("x-slack-signature", "")
    if not (timestamp.isascii() and timestamp.isdigit() and len(timestamp) < 20 and signature):
        raise SabarError("bad_signature", "The request has no signature from Slack")
    signed = f"v0:{timestamp}:".encode() + request.body
    expected = "v0=" + hmac.new(signing_secret.encode(), signed, "sha256").hexdigest()
    if not (signature.isascii() and hmac.compare_digest(signature, expected)):
        message = "The signature does not match. Check the connection's signing secret"
        raise SabarError("bad_signature", message)
    if abs(time.time() - int(timestamp)) > _TOLERANCE_SECONDS:
        message = "The request was not signed within 5 minutes of now. Check the server's clock"
        raise SabarError("bad_signature", message)
