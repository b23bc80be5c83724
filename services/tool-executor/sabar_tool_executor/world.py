"""What a block reaches the outside through. The block itself never sees a secret."""

import time
from dataclasses import dataclass, replace

from aiohttp import ClientResponse
from yarl import URL

from sabar.blocks.base import Block
from sabar.contracts.failures import Interrupted, SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.messages import RunAction
from sabar.contracts.servers import CommandResult
from sabar.contracts.web import HttpRequest, HttpResponse, retry_after
from sabar.runtime.egress import Egress, network_errors, origin, same_origin
from sabar.runtime.platform import Platform
from sabar.runtime.run_files import RunFiles
from sabar.runtime.sandbox.runner import Runner
from sabar.runtime.secrets import Credentials
from sabar.runtime.web.media_types import media_type
from sabar_tool_executor.mcp_client import McpLink
from sabar_tool_executor.sandbox import CallSandbox
from sabar_tool_executor.search.service import CallSearch
from sabar_tool_executor.server_check import load_ssh

_MOST_REDIRECTS = 5
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_HARMLESS_HEADERS = frozenset({"accept", "accept-language", "content-type"})


@dataclass(frozen=True)
class CallWorld:
    limits: Limits
    files: RunFiles
    egress: Egress
    connections: dict[str, Credentials]
    idempotency_key: str | None
    """Set for a write, and the same on each of its tries."""
    sandbox: CallSandbox
    search: CallSearch

    @classmethod
    async def open(
        cls, platform: Platform, command: RunAction, block: Block, runner: Runner | None = None
    ) -> "CallWorld":
        """Reads the connections first, so that no outage of ours can interrupt the block."""
        connections = {}
        for setting, providers in block.connections().items():
            name = getattr(block, setting)
            connections[name] = await platform.connections.credentials(
                command.org, name, *providers
            )
        key = f"{command.run}-{command.call}" if command.action.writes else None
        return cls(
            platform.settings,
            RunFiles(platform, command),
            platform.egress,
            connections,
            key,
            CallSandbox(platform, runner, command),
            CallSearch(platform, command),
        )

    def mcp(self, connection: str) -> McpLink:
        credentials = self.connections[connection]
        return McpLink(self.egress, credentials, self.limits, self.files, self.idempotency_key)

    async def ssh(
        self, connection: str, command: str, stdin: str, most_bytes: int
    ) -> CommandResult:
        await load_ssh()
        from sabar_tool_executor import ssh_command

        credentials = self.connections[connection]
        return await ssh_command.run(self.egress, credentials, command, stdin, most_bytes)

    async def http(self, request: HttpRequest) -> HttpResponse:
        credentials = self.connections[request.connection] if request.connection else None
        scrub = credentials.scrub if credentials else str
        try:
            response = await self._follow(request, credentials)
        except SabarError as error:
            # A redirect's address, which errors quote, is the server's text too.
            failure = error.failure
            raise type(error)(
                failure.code, scrub(failure.message), retryable=failure.retryable
            ) from None
        return replace(response, text=scrub(response.text))

    async def _follow(self, request: HttpRequest, credentials: Credentials | None) -> HttpResponse:
        url = _address(request, credentials)
        if self.idempotency_key:
            headers = {"idempotency-key": self.idempotency_key, **request.headers}
            request = replace(request, headers=headers)
        response = await self._send(request, url, credentials)
        redirects = 0
        while response.status in _REDIRECTS and "location" in response.headers:
            response.release()
            redirects += 1
            if redirects > _MOST_REDIRECTS:
                raise Interrupted(
                    "too_many_redirects", f"Gave up after {_MOST_REDIRECTS} redirects"
                )
            try:
                request, url = _redirected(request, url, response)
                # For good: another server must not choose a request that carries the secret.
                if credentials and not same_origin(url, credentials.connection):
                    credentials = None
                response = await self._send(request, url, credentials)
            except SabarError as error:
                # The first server had the request, so a write may be done whatever came after.
                failure = error.failure
                message = f"After a redirect: {failure.message}"
                raise Interrupted(failure.code, message, retryable=failure.retryable) from None
        return await self._read(response)

    async def _send(
        self, request: HttpRequest, url: URL, credentials: Credentials | None
    ) -> ClientResponse:
        connection = credentials.connection if credentials else None
        headers = dict(request.headers)
        if credentials:
            headers |= {name.lower(): value for name, value in credentials.headers.items()}
        return await self.egress.send(
            request.method,
            url,
            connection=connection,
            headers=headers,
            body=request.body,
            once=self.idempotency_key is not None,
        )

    async def _read(self, response: ClientResponse) -> HttpResponse:
        content = bytearray()
        with network_errors(response.url):
            async with response:
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > self.limits.max_value_bytes:
                        subject = f"The server answered {response.status}, but its response"
                        raise self.limits.exceeded("max_value_bytes", subject)
        # aiohttp decodes only a body that it has read itself, with no limit on its size.
        kind = response.headers.get("content-type", "").encode(errors="replace")
        text = content.decode(media_type(kind).charset, "replace").removeprefix("\ufeff")
        return HttpResponse(response.status, text, retry_after(response.headers, time.time()))


def _address(request: HttpRequest, credentials: Credentials | None) -> URL:
    connection = credentials.connection if credentials else None
    try:
        url = URL(request.url)
        if connection and not url.absolute:
            # With no path, the connection's address is the whole endpoint.
            slash = "/" if url.raw_path else ""
            url = URL(f"{connection.base_url}{slash}{request.url.lstrip('/')}")
    except ValueError as error:
        raise SabarError("invalid_url", f"'{request.url}' is not a URL: {error}") from None
    if connection and not same_origin(url, connection):
        message = f"'{request.url}' is outside the connection's address, {connection.base_url}"
        raise SabarError("invalid_url", message)
    return url.extend_query(request.query)


def _redirected(
    request: HttpRequest, url: URL, response: ClientResponse
) -> tuple[HttpRequest, URL]:
    try:
        target = url.join(URL(response.headers["location"]))
        elsewhere = origin(target) != origin(url)
    except ValueError:
        raise SabarError("invalid_url", "The server's new address is not a URL") from None
    if response.status == 303 or (response.status < 303 and request.method == "POST"):
        request = replace(request, method="HEAD" if request.method == "HEAD" else "GET", body=None)
    if elsewhere:
        kept = {k: value for k, value in request.headers.items() if k.lower() in _HARMLESS_HEADERS}
        request = replace(request, headers=kept)
    return request, target
