"""Send requests with aiohttp, and no vendor's SDK."""

from contextlib import aclosing

from sabar.contracts.connections import Connection
from sabar.runtime.formats.urls import as_written
from sabar.runtime.security.egress_transport import ResponseBody
from sabar_model_gateway.providers import faults
from sabar_model_gateway.providers.transports.base import HEADERS, Chunks, Transport, invalid_url


class PlainHttpTransport(Transport):
    async def send(
        self, connection: Connection, url: str, headers: dict[str, str], body: bytes | None
    ) -> Chunks:
        try:
            address = as_written(url)
        except ValueError:
            raise invalid_url(connection) from None
        method = "POST" if body else "GET"
        response = await self.egress.send(
            method, address, connection=connection, headers=HEADERS | headers, body=body
        )
        async with aclosing(ResponseBody(response)) as chunks:
            if response.status >= 300:
                content = b"".join([chunk async for chunk in chunks])
                raise faults.from_status(response.status, response.headers, content)
            async for chunk in chunks:
                yield chunk


TRANSPORT = PlainHttpTransport
