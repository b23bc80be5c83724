"""Say where other services can call a trigger, and warn if they cannot."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Request

from sabar.contracts.access import Actor, Role
from sabar.contracts.connections import Connection
from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.settings import Settings

_LOCAL_NAMES = (".localhost", ".local", ".internal", ".lan", ".home.arpa")
_USUAL_PORTS = (None, 443, 80, 88, 8443)


def trigger_base(trigger_url: str | None, settings: Settings, request: Request) -> str | None:
    """None if triggers are served apart, at an address that this service was not told."""
    if trigger_url != "":
        return trigger_url
    return str(settings.public_url or request.base_url).rstrip("/")


def check_may_register(
    caller: Actor, connection: Connection, trigger_url: str | None, settings: Settings
) -> None:
    """The service sends its secret to the address, and a request can name any host as Sabar's."""
    is_from_request = trigger_url == "" and not settings.public_url
    if is_from_request and connection.vouches_for_people and not caller.may(Role.OWNER):
        raise SabarError(
            "forbidden",
            "Only an owner can register this connection's address, until a platform administrator "
            "gives Sabar its public address (SABAR_PUBLIC_URL)",
        )


def address_warnings(base: str | None) -> list[str]:
    """Judged by the address alone, since Sabar cannot see its network from outside."""
    if base is None:
        return [
            "Sabar does not know the public address of its triggers. "
            "Ask its administrator to set it (SABAR_TRIGGER_URL)"
        ]
    url = urlsplit(base)
    if _is_local(host := url.hostname or ""):
        return [
            f"The service cannot reach '{host}' from the internet. Ask Sabar's administrator "
            "for a public HTTPS address, such as a tunnel's (SABAR_TRIGGER_URL)"
        ]
    if url.scheme != "https":
        return ["Chat services call only HTTPS addresses, and this one uses plain HTTP"]
    if url.port not in _USUAL_PORTS:
        return ["Some services, such as Telegram, call only the ports 443, 80, 88 and 8443"]
    return []


def _is_local(host: str) -> bool:
    try:
        return not ip_address(host).is_global
    except ValueError:
        name = host.rstrip(".")
        return "." not in name or name.endswith(_LOCAL_NAMES)
