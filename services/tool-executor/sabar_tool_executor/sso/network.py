"""Send one request to the provider, under the egress policy, and read its JSON."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from aiohttp import ClientResponse
from yarl import URL

from sabar.contracts.base import Json
from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.failures import SabarError
from sabar.runtime.formats.urls import as_written
from sabar.runtime.security.egress import Egress, network_errors

_ANSWER_SECONDS = 15
_MOST_BYTES = 512 * 1024


@dataclass(frozen=True)
class Reply:
    status: int
    fields: dict[str, Json]
    """Empty unless the body is a JSON object."""


@dataclass(frozen=True)
class ProviderNetwork:
    """The allowance holds at the issuer's host alone, since its document may name any other."""

    egress: Egress
    issuer: str
    allowance: Allowance

    async def get(self, address: str, headers: Mapping[str, str] | None = None) -> Reply:
        return await self._send("GET", address, headers or {}, None)

    async def post(
        self, address: str, headers: Mapping[str, str], form: Mapping[str, str]
    ) -> Reply:
        headers = {**headers, "content-type": "application/x-www-form-urlencoded"}
        return await self._send("POST", address, headers, urlencode(form).encode())

    async def _send(
        self, method: str, address: str, headers: Mapping[str, str], body: bytes | None
    ) -> Reply:
        try:
            url = as_written(address)
        except ValueError:
            raise SabarError("invalid_url", f"'{address}' is not a URL") from None
        host = url.host_port_subcomponent
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                # No redirect is followed: it would take a secret to an address that nobody chose.
                response = await self.egress.send(
                    method,
                    url,
                    connection=self._as_allowed_at(url),
                    headers={**headers, "accept": "application/json"},
                    body=body,
                    once=body is not None,
                )
                return Reply(response.status, await _fields_of(response))
        except TimeoutError:
            message = f"The provider at {host} did not answer in time"
            raise SabarError("unreachable", message) from None
        except SabarError as error:
            if error.failure.code != "egress_denied":
                raise
            raise SabarError(
                "egress_denied",
                f"The egress policy refuses {url.origin()}. The settings of single sign-on can "
                "allow a private address or plain HTTP, at the issuer's own host",
            ) from None

    def _as_allowed_at(self, url: URL) -> Connection | None:
        if url.raw_host != URL(self.issuer).raw_host:
            return None
        return Connection(name="sso", provider="http", base_url=str(url), allowance=self.allowance)


async def _fields_of(response: ClientResponse) -> dict[str, Json]:
    content = bytearray()
    with network_errors(response.url):
        async with response:
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > _MOST_BYTES:
                    message = f"The provider's answer has over {_MOST_BYTES:,} bytes"
                    raise SabarError("provider_bad_reply", message)
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}
