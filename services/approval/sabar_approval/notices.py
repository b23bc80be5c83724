"""Tell people of a request. A notice is tried until it is taken, and may thus arrive twice."""

import asyncio
import time
from datetime import UTC, datetime

import structlog
from opentelemetry.trace import SpanKind, Tracer
from standardwebhooks import Webhook
from yarl import URL

from sabar.contracts.approvals import ApprovalRequest, Recipient
from sabar.contracts.failures import SabarError
from sabar.contracts.values import as_text
from sabar.integrations.smtp import Smtp
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.formats.urls import as_written
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.observability.telemetry import continuing, mark_failed
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.approvals import Approvals
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.database import Document
from sabar_approval.mail import letter

log = structlog.get_logger()

NOTICE_SECONDS = 20
_PAUSES = (1, 10, 60, 300, 1800, 7200, 21600)


class Notifier:
    """Send a request's notices by e-mail or webhook, and store how each went."""

    def __init__(
        self,
        approvals: Approvals,
        connections: Connections,
        egress: Egress,
        settings: Settings,
        tracer: Tracer,
    ) -> None:
        self._approvals = approvals
        self._connections = connections
        self._egress = egress
        self._settings = settings
        self._tracer = tracer

    async def send_due(self, document: Document, request: ApprovalRequest) -> float | None:
        """Try each pending notice once. Gives when to try again, if any is left."""
        left = (n for n, each in enumerate(request.notices) if each.status == "pending")
        later = await asyncio.gather(*(self._try_once(document, request, index) for index in left))
        return min(filter(None, later), default=None)

    async def _try_once(
        self, document: Document, request: ApprovalRequest, index: int
    ) -> float | None:
        org, tries = document["org"], document["notices"][index].get("tries", 0)
        outcome: Document = {"status": "sent", "error": None, "tries": tries + 1}
        parent, again = continuing(document["traceparent"]), None
        with self._tracer.start_as_current_span("notify", parent, SpanKind.CLIENT) as span:
            try:
                await self._send(org, request, index)
            except SabarError as error:
                mark_failed(span, error.failure)
                log.warning("a notice failed", approval=request.id, code=error.failure.code)
                again = time.time() + _PAUSES[tries] if tries < len(_PAUSES) else None
                outcome |= {"status": "pending" if again else "failed", "error": str(error)}
        changes = {f"notices.{index}.{name}": value for name, value in outcome.items()}
        await self._approvals.table.of(org).update({"_id": request.id}, {"$set": changes})
        return again

    async def _send(self, org: str, request: ApprovalRequest, index: int) -> None:
        recipient = request.notices[index]
        credentials = await self._connections.credentials(
            org, recipient.connection, "smtp" if recipient.to else "signing"
        )
        link = await self._link(org, request, recipient)
        try:
            async with asyncio.timeout(NOTICE_SECONDS):
                if recipient.to:
                    mail = letter(request, recipient.to, link, recipient.language)
                    server = credentials.kind
                    assert isinstance(server, Smtp)
                    network = ConnectionNetwork(self._egress, self._settings, credentials)
                    await server.send_mail(network, mail)
                else:
                    await self._post(credentials, request, link, f"{request.id}_{index}")
        except TimeoutError:
            raise SabarError("timeout", f"No answer came within {NOTICE_SECONDS} s") from None

    async def _link(self, org: str, request: ApprovalRequest, recipient: Recipient) -> str:
        if not (address := self._settings.public_url):
            raise SabarError(
                "invalid_setting",
                "The notice's link needs Sabar's public address, which the server's administrator "
                "sets (SABAR_PUBLIC_URL)",
            )
        holder = recipient.to or recipient.connection
        token = await self._approvals.new_link_token(org, request.id, holder)
        return str(URL(str(address)) / "decide" / org / request.id % {"token": token})

    async def _post(
        self, credentials: Credentials, request: ApprovalRequest, link: str, delivery: str
    ) -> None:
        connection, now = credentials.connection, datetime.now(UTC)
        if not (connection.base_url and credentials.secret):
            message = f"The connection '{connection.name}' needs an address and a secret"
            raise SabarError("invalid_setting", message)
        data = request.model_dump(mode="json", exclude={"notices"}) | {"link": link}
        body = as_text({"type": "approval.requested", "timestamp": now.isoformat(), "data": data})
        try:
            signature = Webhook(credentials.secret).sign(delivery, now, body)
        except ValueError:
            message = f"The secret of '{connection.name}' is not base64, as in whsec_…"
            raise SabarError("invalid_setting", message) from None
        headers = {
            "content-type": "application/json",
            "webhook-id": delivery,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signature,
        }
        response = await self._egress.send(
            "POST",
            as_written(connection.base_url),
            connection=connection,
            headers=headers,
            body=body.encode(),
        )
        response.close()
        if response.status // 100 != 2:
            raise SabarError("http_status", f"The receiver answered {response.status}")
