"""Sign a webhook as Standard Webhooks says."""

from datetime import datetime

from standardwebhooks import Webhook

from sabar.contracts.failures import SabarError
from sabar.runtime.security.secrets import Credentials


def signed_headers(credentials: Credentials, id_: str, now: datetime, body: str) -> dict[str, str]:
    connection = credentials.connection
    if not (connection.base_url and credentials.secret):
        message = f"The connection '{connection.name}' needs an address and a secret"
        raise SabarError("invalid_setting", message)
    try:
        signature = Webhook(credentials.secret).sign(id_, now, body)
    except ValueError:
        message = f"The secret of '{connection.name}' is not base64, as in whsec_…"
        raise SabarError("invalid_setting", message) from None
    return {
        "content-type": "application/json",
        "webhook-id": id_,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signature,
    }
