"""The egress policy for SDKs that are built on httpx2."""

from collections.abc import AsyncIterator

import aiohttp
import httpx2
from yarl import URL

from sabar.contracts.connections import Connection
from sabar.runtime.security.egress import Egress, network_errors

_MAX_ERROR_BYTES = 64 * 1024
# aiohttp frames the request itself, and knows which encodings it can undo.
_NOT_SENT = frozenset(
    {"host", "connection", "content-length", "transfer-encoding", "accept-encoding"}
)
# The body arrives decompressed. A cookie would be kept by a client that organisations share.
_NOT_RETURNED = frozenset(
    {b"content-encoding", b"content-length", b"transfer-encoding", b"set-cookie"}
)


class ResponseBody(httpx2.AsyncByteStream):
    """A body as it arrives. An error's is cut short, as SDKs read those whole."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        response, size = self._response, 0
        with network_errors(response.url):
            while chunk := await response.content.readany():
                yield chunk
                size += len(chunk)
                if response.status >= 300 and size >= _MAX_ERROR_BYTES:
                    return

    async def aclose(self) -> None:
        # A socket whose body arrived whole is already back in the pool. Any other is closed,
        # which tells the server to stop working.
        self._response.close()


class EgressTransport(httpx2.AsyncBaseTransport):
    """Sends one hop, and fails with `SabarError`. It owns no socket, so it needs no closing."""

    def __init__(
        self, egress: Egress, connection: Connection | None, *, once: bool = False
    ) -> None:
        self._egress = egress
        self._connection = connection
        self._once = once

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        response = await self._egress.send(
            request.method,
            URL(str(request.url), encoded=True),
            connection=self._connection,
            headers={k: v for k, v in request.headers.items() if k not in _NOT_SENT},
            body=await request.aread() or None,
            once=self._once,
        )
        headers = [pair for pair in response.raw_headers if pair[0].lower() not in _NOT_RETURNED]
        return httpx2.Response(response.status, headers=headers, stream=ResponseBody(response))
