"""Tell people of a request. A notice is tried until it is taken, and may thus arrive twice."""

import asyncio
import time
from datetime import UTC, datetime

import structlog
from opentelemetry.trace import SpanKind, Tracer

from sabar.contracts.approvals import ApprovalRequest, Recipient
from sabar.contracts.failures import THROTTLED, SabarError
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
from sabar.sdk import CHANNELS
from sabar_approval.links import decision_link, web_app_link
from sabar_approval.mail import letter
from sabar_approval.posts import RequestPosts
from sabar_approval.signatures import signed_headers

log = structlog.get_logger()

NOTICE_SECONDS = 20
_PAUSES = (1, 10, 60, 300, 1800, 7200, 21600)


class Notifier:
    """Send a request's notices by e-mail, by webhook or in a channel, and store how each went."""

    def __init__(
        self,
        approvals: Approvals,
        connections: Connections,
        egress: Egress,
        settings: Settings,
        tracer: Tracer,
        posts: RequestPosts,
    ) -> None:
        self._posts = posts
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
                await self._send_in_time(document, request, index)
            except SabarError as error:
                if error.failure.code == THROTTLED:
                    return time.time() + (error.failure.retry_after or 1)
                mark_failed(span, error.failure)
                log.warning("a notice failed", approval=request.id, code=error.failure.code)
                again = time.time() + _PAUSES[tries] if tries < len(_PAUSES) else None
                outcome |= {"status": "pending" if again else "failed", "error": str(error)}
        changes = {f"notices.{index}.{name}": value for name, value in outcome.items()}
        asking = {"_id": request.id, "expires_at": document["expires_at"]}
        await self._approvals.table.of(org).update(asking, {"$set": changes})
        return again

    async def _send_in_time(self, document: Document, request: ApprovalRequest, index: int) -> None:
        try:
            async with asyncio.timeout(NOTICE_SECONDS):
                await self._send(document, request, index)
        except TimeoutError:
            raise SabarError("timeout", f"No answer came within {NOTICE_SECONDS} s") from None

    async def _send(self, document: Document, request: ApprovalRequest, index: int) -> None:
        org, recipient = document["org"], request.notices[index]
        # A request that is asked again has a new expiry, and is posted again.
        key = f"{request.id}-{document['expires_at'] * 1000:.0f}-{index}"
        if recipient.conversation:
            await self._posts.post_in_conversation(document, request, key)
            return
        providers = ("smtp", *CHANNELS) if recipient.to else ("signing",)
        credentials = await self._connections.credentials(org, recipient.connection, *providers)
        if isinstance(server := credentials.kind, Smtp):
            mail = letter(request, recipient, await self._link(org, request, recipient))
            network = ConnectionNetwork(self._egress, self._settings, credentials)
            await server.send_mail(network, mail)
        elif recipient.to:
            await self._posts.post_notice(org, request, recipient, key)
        else:
            link = await self._link(org, request, recipient)
            await self._post(credentials, request, link, f"{request.id}_{index}")

    async def _link(self, org: str, request: ApprovalRequest, recipient: Recipient) -> str:
        if not (page := web_app_link(self._settings, org, request)):
            raise SabarError(
                "invalid_setting",
                "The notice's link needs Sabar's public address, which the server's administrator "
                "sets (SABAR_PUBLIC_URL)",
            )
        if recipient.sign_in:
            return page
        holder = recipient.to or recipient.connection
        token = await self._approvals.new_link_token(org, request.id, holder)
        return decision_link(self._settings, org, request, token)

    async def _post(
        self, credentials: Credentials, request: ApprovalRequest, link: str, delivery: str
    ) -> None:
        connection, now = credentials.connection, datetime.now(UTC)
        data = request.model_dump(mode="json", exclude={"notices"}) | {"link": link}
        body = as_text({"type": "approval.requested", "timestamp": now.isoformat(), "data": data})
        headers = signed_headers(credentials, delivery, now, body)
        response = await self._egress.send(
            "POST",
            as_written(connection.base_url or ""),
            connection=connection,
            headers=headers,
            body=body.encode(),
        )
        response.close()
        if response.status // 100 != 2:
            raise SabarError("http_status", f"The receiver answered {response.status}")
