"""Through google-genai's request layer, which is not public: hence the pin to one minor release.

Its public methods hold a line of any length, drop fields that they do not know from the parts that
must go back unchanged, and cannot close a stream that is cancelled.
"""

from typing import cast

import httpx2
from google.genai._api_client import BaseApiClient, HttpRequest
from google.genai.types import HttpOptions, HttpRetryOptions

from sabar.contracts.connections import Connection
from sabar_model_gateway.providers import faults
from sabar_model_gateway.providers.channels.base import HEADERS, SdkChannel, refused


async def _raise_refusal(response: httpx2.Response) -> None:
    # Ahead of the SDK, whose errors expect a body in Google's shape.
    if response.status_code != 200:
        await response.aread()
        raise refused(response)


class GeminiChannel(SdkChannel[BaseApiClient]):
    def client(self, connection: Connection, http: httpx2.AsyncClient) -> BaseApiClient:
        http.event_hooks["response"].append(_raise_refusal)
        options = HttpOptions(
            base_url=connection.base_url,
            retry_options=HttpRetryOptions(attempts=1),
            httpx_async_client=http,
            # Never used. Left out, the SDK makes one that reads the environment.
            httpx_client=httpx2.Client(transport=httpx2.BaseTransport(), trust_env=False),
        )
        return BaseApiClient(vertexai=False, api_key="unused", http_options=options)

    async def open(
        self, client: BaseApiClient, url: str, headers: dict[str, str], body: bytes | None
    ) -> httpx2.Response:
        request = HttpRequest(HEADERS | headers, url, "post" if body else "get", body or b"")
        try:
            response = await client._async_request(request, stream=True)
        except httpx2.RemoteProtocolError:
            raise faults.bad_reply() from None  # A `Location` that is no address.
        return cast(httpx2.Response, response.response_stream)


CHANNEL = GeminiChannel
