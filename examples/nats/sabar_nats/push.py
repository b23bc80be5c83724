"""The `nats_push` trigger, for a relay that forwards messages from a server Sabar cannot reach.

The relay posts `[{"id": …, "subject": …, "data": …}]`. `X-Timestamp` is the time in seconds, and
`X-Signature` is the HMAC-SHA256, in hex, of that time, a dot and the body.
"""

import hmac
import time
from typing import ClassVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from sabar.sdk import Event, Json, PushRequest, PushTrigger, Reply, SabarError
from sabar_nats.connection import NatsConnection

_TOLERANCE_SECONDS = 300


class Message(BaseModel):
    id: str | int
    subject: str
    data: Json = None


_MESSAGES = TypeAdapter(list[Message])


class NatsPush(PushTrigger):
    """Starts a run for each NATS message that a relay posts, signed, to its address."""

    title: ClassVar = "NATS push"
    translations: ClassVar = {
        "fr": {
            "NATS push": "Relais NATS",
            "Starts a run for each NATS message that a relay posts, signed, to its address.": (
                "Lance une exécution pour chaque message NATS signé que lui envoie un relais."
            ),
            "Its signing secret checks each request.": (
                "Son secret de signature vérifie chaque requête."
            ),
        }
    }
    event_fields = ("subject",)

    connection: NatsConnection
    """Its signing secret checks each request."""

    def http_methods(self) -> tuple[str, ...]:
        return ("GET", "POST")

    async def receive(self, request: PushRequest) -> list[Event] | Reply:
        self._verify(request)
        if request.method == "GET":  # The relay checks the address and the secret as it starts.
            return Reply({"challenge": request.query.get("challenge")})
        try:
            messages = _MESSAGES.validate_python(await request.payload())
        except ValidationError:
            raise SabarError("malformed_body", "Send a list of {id, subject, data}") from None
        return [Event(each.data, str(each.id), {"subject": each.subject}) for each in messages]

    def _verify(self, request: PushRequest) -> None:
        key = request.secret(self.connection, "signing_secret").encode()
        at = request.headers.get("x-timestamp", "")
        expected = hmac.new(key, f"{at}.".encode() + request.body, "sha256").hexdigest()
        given = request.headers.get("x-signature", "")
        if not hmac.compare_digest(expected.encode(), given.encode()):
            raise SabarError("bad_signature", "X-Signature does not match")
        if not at.isdecimal() or abs(time.time() - int(at)) > _TOLERANCE_SECONDS:
            raise SabarError("bad_signature", "X-Timestamp is not within five minutes of now")
