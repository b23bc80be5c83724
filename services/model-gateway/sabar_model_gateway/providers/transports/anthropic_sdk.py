"""Send requests through the `anthropic` package."""

from typing import Self

import anthropic
import httpx2

from sabar.contracts.connections import Connection
from sabar.contracts.failures import SabarError
from sabar_model_gateway.providers import faults
from sabar_model_gateway.providers.transports.base import HEADERS, SdkTransport, refused


class _Isolated(anthropic.AsyncAnthropic):
    def without_custom_headers(self) -> Self:
        """The SDK takes them from ANTHROPIC_CUSTOM_HEADERS, and has no way to say otherwise."""
        self._custom_headers = {}
        return self

    @property
    def default_headers(self) -> dict[str, str | anthropic.Omit]:
        return {**HEADERS}


class AnthropicTransport(SdkTransport[_Isolated]):
    def client(self, connection: Connection, http: httpx2.AsyncClient) -> _Isolated:
        return _Isolated(
            # Without a key, the SDK looks for one in the environment and on the disk.
            api_key="unused",
            base_url=connection.base_url,
            max_retries=0,
            timeout=None,
            # The gateway makes the call's span, and the SDK's could hold the prompt.
            open_telemetry=False,
            http_client=http,
        ).without_custom_headers()

    async def open(
        self, client: _Isolated, url: str, headers: dict[str, str], body: bytes | None
    ) -> httpx2.Response:
        options: anthropic.RequestOptions = {
            "headers": {"Authorization": anthropic.omit, **headers}
        }
        try:
            if body is None:
                return await client.get(url, cast_to=httpx2.Response, options=options, stream=True)
            return await client.post(
                url, cast_to=httpx2.Response, content=body, options=options, stream=True
            )
        except anthropic.APIStatusError as error:
            raise refused(error.response) from None
        except anthropic.APIConnectionError as error:
            # This SDK wraps whatever the transport raises.
            cause = error.__cause__
            raise (cause if isinstance(cause, SabarError) else faults.bad_reply()) from None


TRANSPORT = AnthropicTransport
