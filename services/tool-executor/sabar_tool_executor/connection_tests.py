"""The tests of SSH, HTTP and MCP connections. None runs a command or sends a write."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module

from yarl import URL

from sabar.contracts.connections import Provider
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import ServerChecked
from sabar.runtime.formats.urls import as_written
from sabar.runtime.messaging.connection_checks import Check, with_wrong_secret
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials

_REFUSALS = (401, 403)
_NO_HEAD = (405, 501)
_PROBE_SECONDS = 5


async def load_ssh() -> None:
    """On first use, and off the event loop: the library is slow to import."""
    await asyncio.to_thread(import_module, "sabar_tool_executor.ssh.command")


async def _check_ssh(egress: Egress, credentials: Credentials) -> ServerChecked:
    await load_ssh()
    from sabar_tool_executor.ssh import command

    await command.check(egress, credentials)
    return ServerChecked(host_key=credentials.connection.host_key, secret_accepted=True)


async def _check_http(egress: Egress, credentials: Credentials) -> ServerChecked:
    status, host = await _status(egress, credentials), _url(credentials).host
    if status == 401:
        message = (
            f"{host} refused the secret (HTTP 401). Check it, and how this server wants it sent"
            if credentials.secret
            else f"{host} asks for a secret (HTTP 401), and the connection has none"
        )
        raise SabarError("http_auth", message)
    if status >= 500:
        raise SabarError("http_status", f"{host} was reached, but it failed (HTTP {status})")
    accepted = await _secret_counts(egress, credentials, status)
    return ServerChecked(status=status, secret_accepted=accepted)


async def _check_mcp(egress: Egress, credentials: Credentials) -> ServerChecked:
    """Only the secret: the list of tools has shown that the server works."""
    with suppress(SabarError, TimeoutError):
        async with asyncio.timeout(2 * _PROBE_SECONDS):
            status = await _status(egress, credentials)
            return ServerChecked(secret_accepted=await _secret_counts(egress, credentials, status))
    return ServerChecked()


async def _secret_counts(egress: Egress, credentials: Credentials, status: int) -> bool:
    """Whether the secret, which got this status, passed where a wrong one is refused."""
    if credentials.secret and status < 500 and status not in (*_REFUSALS, 429):
        with suppress(SabarError, TimeoutError):
            async with asyncio.timeout(_PROBE_SECONDS):
                return await _status(egress, with_wrong_secret(credentials)) in _REFUSALS
    return False


async def _status(egress: Egress, credentials: Credentials) -> int:
    """Of the connection's own address. No body is read, and no redirect is followed."""
    for method in ("HEAD", "GET"):
        response = await egress.send(
            method,
            _url(credentials),
            connection=credentials.connection,
            headers=credentials.headers,
            body=None,
        )
        response.close()
        if response.status not in _NO_HEAD:
            break
    return response.status


def _url(credentials: Credentials) -> URL:
    address = credentials.connection.base_url or ""
    try:
        return as_written(address)
    except ValueError as error:
        raise SabarError("invalid_url", f"'{address}' is not a URL: {error}") from None


CHECKS: Mapping[Provider, Check] = {
    "ssh": _check_ssh,
    "http": _check_http,
    "searxng": _check_http,
    "mcp": _check_mcp,
}
