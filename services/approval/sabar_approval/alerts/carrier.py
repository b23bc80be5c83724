"""Carry one alert to a mailbox, a chat or a webhook."""

import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from email.message import EmailMessage
from email.utils import formatdate

import structlog

from sabar.contracts.alerts import ALERT_HEADER, WEBHOOK_PROVIDERS
from sabar.contracts.channels import Destination
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.values import as_text
from sabar.contracts.web import HttpRequest
from sabar.integrations.smtp import Smtp
from sabar.runtime.channels.messenger import channel_kind
from sabar.runtime.connections.http_client import REDIRECTS
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.hosting.outages import is_outage
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.alerts.checks import AlertChecks
from sabar.runtime.storage.alerts.incidents import Notice
from sabar.runtime.storage.connections import Connections
from sabar.sdk import CHANNELS, ChannelMessage
from sabar_approval.alerts.messages import AlertMessage
from sabar_approval.channel_notices import ChannelNotices
from sabar_approval.signatures import signed_headers

log = structlog.get_logger()

_MENTION_OR_LINK = re.compile(r"(@(?=\w)|\](?=\())")
_ANGLES = str.maketrans("<>", "\u2039\u203a")


@dataclass(frozen=True)
class AlertCarrier:
    connections: Connections
    channels: ChannelNotices
    checks: AlertChecks
    egress: Egress
    limits: Limits

    async def carry(self, org: str, notice: Notice, message: AlertMessage) -> None:
        """Each try has the notice's id, by which a receiver can drop one that comes twice."""
        providers = tuple(CHANNELS) if notice.to else WEBHOOK_PROVIDERS
        credentials = await self.connections.credentials(org, notice.connection, *providers)
        network = ConnectionNetwork(self.egress, self.limits, credentials)
        try:
            if not notice.to:
                await self._post(org, credentials, network, notice, message)
            elif isinstance(server := credentials.kind, Smtp):
                await server.send_mail(network, _letter(server, notice, message))
            else:
                address = channel_kind(credentials).address_of(notice.to)
                to = Destination(connection=notice.connection, address=address)
                plain = ChannelMessage(message.text, plain=True)
                await self.channels.send(org, f"alert-{notice.id}", to, plain)
        except SabarError as error:
            raise credentials.scrubber.scrub_error(error) from None
        except Exception as error:
            if is_outage(error):
                raise
            trace = credentials.scrubber.scrub_traceback(error)
            log.error("an alert failed", org=org, connection=notice.connection, exception=trace)
            connection = notice.connection
            text = (
                f"The connection '{connection}' failed ({type(error).__name__}). "
                "Sabar's administrator can find the cause in its log"
            )
            raise SabarError("block_error", text) from None

    async def _post(
        self,
        org: str,
        credentials: Credentials,
        network: ConnectionNetwork,
        notice: Notice,
        message: AlertMessage,
    ) -> None:
        now, id_ = datetime.now(UTC), f"alert_{notice.id}"
        about = {"type": message.type, "timestamp": now.isoformat()}
        body = as_text(about | {"text": without_markup(message.text), "data": message.data})
        headers = {"content-type": "application/json", "webhook-id": id_, "idempotency-key": id_}
        if credentials.connection.provider == "signing":
            headers |= signed_headers(credentials, id_, now, body)
        trace = (await self.checks.mark(org) or "") + secrets.token_hex(16)
        headers["traceparent"] = f"00-{trace[:32]}-{secrets.token_hex(8)}-01"
        url = credentials.connection.base_url or ""
        request = HttpRequest("POST", url, headers=headers, body=body.encode(), stop_at=REDIRECTS)
        response = await network.http(request)
        if response.status // 100 != 2:
            answer = f"The receiver answered {response.status}"
            raise SabarError("http_status", answer, retry_after=response.retry_after)


def without_markup(text: str) -> str:
    """A chat's webhook reads its own markup in `text`, which a server's words must not become."""
    return _MENTION_OR_LINK.sub("\\1\u2060", text.translate(_ANGLES))


def _letter(server: Smtp, notice: Notice, message: AlertMessage) -> EmailMessage:
    domain = next(iter(server.own_addresses()), "localhost").rpartition("@")[2]
    letter = EmailMessage()
    letter["To"] = server.address_of(notice.to or "")["to"]
    letter["Subject"] = f"[Sabar] {message.subject}"
    letter["Date"] = formatdate(usegmt=True)
    letter["Message-ID"] = f"<alert.{notice.id}@{domain}>"
    letter[ALERT_HEADER] = message.type
    letter["Auto-Submitted"] = "auto-generated"
    letter["X-Auto-Response-Suppress"] = "All"
    letter.set_content(message.text, cte="quoted-printable")
    return letter
