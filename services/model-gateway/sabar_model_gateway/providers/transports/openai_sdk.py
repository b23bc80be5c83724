"""Send requests through the `openai` package."""

import httpx2
import openai

from sabar.contracts.connections import Connection
from sabar_model_gateway.providers import faults
from sabar_model_gateway.providers.transports.base import HEADERS, SdkTransport, refused


class _Isolated(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        # The SDK's own hold an organisation, a project and more from the process's environment.
        return {**HEADERS}


class OpenAITransport(SdkTransport[_Isolated]):
    def client(self, connection: Connection, http: httpx2.AsyncClient) -> _Isolated:
        return _Isolated(
            # Each of these is read from the environment when it is left out.
            api_key="unused",
            admin_api_key="",
            base_url=connection.base_url,
            max_retries=0,
            timeout=None,
            http_client=http,
        )

    async def open(
        self, client: _Isolated, url: str, headers: dict[str, str], body: bytes | None
    ) -> httpx2.Response:
        options: openai.RequestOptions = {"headers": {"Authorization": openai.omit, **headers}}
        try:
            if body is None:
                return await client.get(url, cast_to=httpx2.Response, options=options, stream=True)
            return await client.post(
                url, cast_to=httpx2.Response, content=body, options=options, stream=True
            )
        except openai.APIStatusError as error:
            raise refused(error.response) from None
        except openai.APIConnectionError:
            # Network failures are the transport's. This is httpx2 unable to read a `Location`.
            raise faults.bad_reply() from None


TRANSPORT = OpenAITransport
