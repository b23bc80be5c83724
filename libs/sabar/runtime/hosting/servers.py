"""Build the options that connect to NATS and MongoDB: addresses, credentials and TLS."""

import ssl
from typing import Any

from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.settings import Settings

_UNSET = "Set SABAR_NATS_URL and SABAR_MONGO_URL, or let `sabar up` start both"


def nats_options(settings: Settings) -> dict[str, Any]:
    """Give the options of the NATS connection, as nats-py takes them."""
    if not settings.nats_url:
        raise SabarError("invalid_setting", _UNSET)
    user, password = settings.nats_user, settings.nats_password
    if bool(user) != bool(password):
        raise SabarError("invalid_setting", "SABAR_NATS_USER and SABAR_NATS_PASSWORD go together")
    return {
        "servers": [url.strip() for url in settings.nats_url.get_secret_value().split(",")],
        "user": user,
        "password": password and password.get_secret_value(),
        # Its own, so that the server can keep one service from reading another's replies.
        "inbox_prefix": f"_INBOX.{user}" if user else "_INBOX",
        "tls": _nats_tls(settings),
    }


def _nats_tls(settings: Settings) -> ssl.SSLContext | None:
    if not (settings.nats_ca_file or settings.nats_certificate_file):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.nats_ca_file)
        if settings.nats_certificate_file:
            context.load_cert_chain(settings.nats_certificate_file)
    except OSError as error:
        message = f"SABAR_NATS_CA_FILE or SABAR_NATS_CERTIFICATE_FILE is not usable PEM: {error}"
        raise SabarError("invalid_setting", message) from None
    return context


def mongo_options(settings: Settings) -> dict[str, Any]:
    """Give the options of the MongoDB client, as PyMongo and Motor take them."""
    if not settings.mongo_url:
        raise SabarError("invalid_setting", _UNSET)
    files = {
        "tlsCAFile": settings.mongo_ca_file,
        "tlsCertificateKeyFile": settings.mongo_certificate_file,
    }
    given = {option: str(file) for option, file in files.items() if file}
    return {"host": settings.mongo_url.get_secret_value(), "appname": "sabar", **given}
