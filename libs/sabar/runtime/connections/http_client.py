"""Send a block's or a kind's HTTP request, follow its redirects and read the response."""

import time
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from urllib.parse import urljoin

from aiohttp import ClientResponse
from yarl import URL

from sabar.contracts.connections import Connection
from sabar.contracts.failures import Interrupted, SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.media_types import media_type
from sabar.contracts.web import Download, HttpRequest, HttpResponse, retry_after
from sabar.runtime.connections.response_body import Gunzip, ResponseBody
from sabar.runtime.connections.streams import SaveStream, StreamedBody
from sabar.runtime.formats.file_names import file_type, plain_name, with_suffix
from sabar.runtime.formats.text import body_text, is_surely_file
from sabar.runtime.formats.urls import as_written, with_query
from sabar.runtime.hosting.call_memory import CallMemory
from sabar.runtime.security.egress import Egress, network_errors
from sabar.runtime.security.origins import origin, same_origin
from sabar.runtime.security.secrets import Credentials, Waiting

_MOST_REDIRECTS = 5
REDIRECTS = frozenset({301, 302, 303, 307, 308})
_HARMLESS_HEADERS = frozenset({"accept", "accept-language", "content-type"})


@dataclass(frozen=True)
class HttpClient:
    egress: Egress
    limits: Limits
    credentials: Credentials | None
    idempotency_key: str | None
    """Set for a write, and the same on each of its tries."""
    once: bool = False
    """Never send it twice, as for a write, though it has no idempotency key."""
    allowed: Connection | None = None
    """Whose allowance holds for a request that carries no credentials."""
    waiting: Waiting = nullcontext
    memory: CallMemory = field(default_factory=CallMemory)
    streamed: StreamedBody | None = None
    """What is sent for a request's `body_parts`."""
    save: SaveStream | None = None

    async def send(self, request: HttpRequest) -> HttpResponse:
        body = ResponseBody(self.memory, 0)
        try:
            return await self._read(await self._fetch(request, body), request, body)
        except SabarError as error:
            # A redirect's address, which errors quote, is the server's text too.
            if self.credentials:
                self.credentials.scrubber.scrub_error(error)
            raise error from None
        finally:
            body.close()

    async def _fetch(self, request: HttpRequest, body: ResponseBody) -> ClientResponse:
        try:
            return await self._receive(await self._follow(request), request, body)
        except Interrupted:
            if not (body.waited and request.method == "GET"):
                raise
        # The server gave up while Sabar had no room for its response. Now there is room.
        body.empty()
        return await self._receive(await self._follow(request), request, body)

    def _scrub(self, text: str) -> str:
        return self.credentials.scrub(text) if self.credentials else text

    def _holds_secret(self, url: URL) -> bool:
        return self._scrub(str(url)) != str(url)

    async def _follow(self, request: HttpRequest) -> ClientResponse:
        credentials = self.credentials
        url = address_of(request, credentials.connection if credentials else None)
        if self.idempotency_key:
            headers = {"idempotency-key": self.idempotency_key, **request.headers}
            request = replace(request, headers=headers)
        response = await self._send(request, url, credentials)
        redirects, signs_url = 0, False
        while response.status in REDIRECTS - request.stop_at and "location" in response.headers:
            response.release()
            redirects += 1
            if redirects > _MOST_REDIRECTS:
                raise Interrupted(
                    "too_many_redirects", f"Gave up after {_MOST_REDIRECTS} redirects"
                )
            try:
                # A kind may put its secret in the path or query, which a redirect often repeats.
                signs_url |= self._holds_secret(response.url) and not self._holds_secret(url)
                request, url = _redirected(request, url, response)
                is_signed = signs_url and self._holds_secret(url)
                # For good: another server must not choose a request that carries the secret.
                if credentials and not same_origin(url, credentials.connection):
                    if is_signed:
                        raise credentials.led_outside()
                    credentials = None
                response = await self._send(request, url, credentials, keep_url=is_signed)
            except SabarError as error:
                # The first server had the request, so a write may be done whatever came after.
                failure = error.failure
                message = f"After a redirect: {failure.message}"
                raise Interrupted(failure.code, message, retryable=failure.retryable) from None
        return response

    async def _send(
        self,
        request: HttpRequest,
        url: URL,
        credentials: Credentials | None,
        *,
        keep_url: bool = False,
    ) -> ClientResponse:
        headers = {name.lower(): value for name, value in request.headers.items()}
        if headers.get("accept-encoding") != "identity":
            headers["accept-encoding"] = "gzip"
        streamed = self.streamed if request.body_parts else None
        plain = HttpRequest(request.method, str(url), headers=headers, body=request.body)
        if not credentials:
            allowed = None if self.credentials else self.allowed
            return await self._transmit(plain, url, allowed, streamed)

        async def send(signed: HttpRequest) -> ClientResponse:
            target = url if keep_url or signed.url == plain.url else URL(signed.url, encoded=True)
            return await self._transmit(signed, target, credentials.connection, streamed)

        signed = await credentials.sign(plain, self.waiting)
        response = await send(signed.request)
        if response.status != 401 or not signed.token:
            return response
        # A server that refuses the token has done nothing, so even a write may go again.
        response.release()
        await credentials.refused(signed, self.waiting)
        return await send((await credentials.sign(plain, self.waiting)).request)

    async def _transmit(
        self,
        request: HttpRequest,
        url: URL,
        connection: Connection | None,
        streamed: StreamedBody | None,
    ) -> ClientResponse:
        headers = {name.lower(): value for name, value in request.headers.items()}
        if streamed:
            headers["content-length"] = str(streamed.size)
        return await self.egress.send(
            request.method,
            url,
            connection=connection,
            headers=headers,
            body=streamed.pieces() if streamed else request.body,
            # aiohttp could not read a stream a second time.
            once=self.once or self.idempotency_key is not None or streamed is not None,
            decompress=False,
        )

    async def _receive(
        self, response: ClientResponse, request: HttpRequest, body: ResponseBody
    ) -> ClientResponse:
        media, read_as = media_type(response.headers.get("content-type")), request.read_as
        is_text = read_as == "text" or (read_as == "auto" and media.is_text)
        limit = "max_value_bytes" if is_text else "max_file_bytes"
        encoding = response.headers.get("content-encoding", "")
        gzip = Gunzip() if encoding.strip().lower() in ("gzip", "x-gzip") else None
        most, received = getattr(self.limits, limit), 0
        body.most = most if gzip else min(response.content_length or most, most)
        with network_errors(response.url):
            async with response:
                async for chunk in response.content.iter_any():
                    received += len(chunk)
                    for piece in gzip.feed(chunk) if gzip else (chunk,):
                        if max(received, body.size + len(piece)) > most:
                            raise self._too_large(limit, response)
                        await body.add(piece)
        if gzip:
            gzip.finish()
        elif received and encoding.strip().lower() in ("deflate", "br", "zstd", "compress"):
            message = f"The response is compressed with {encoding}, though only gzip was accepted"
            raise SabarError("unsupported_encoding", message)
        return response

    def _too_large(self, limit: str, response: ClientResponse) -> SabarError:
        subject = f"The server answered {response.status}, but its response"
        return self.limits.exceeded(limit, subject)

    async def _read(
        self, response: ClientResponse, request: HttpRequest, body: ResponseBody
    ) -> HttpResponse:
        media, read_as = media_type(response.headers.get("content-type")), request.read_as
        is_file = body.is_large and is_surely_file(await body.head(), media, read_as)
        text = download = file = None
        if is_file and self.save and request.save_as and response.status // 100 == 2:
            name, kind = request.save_as(*self._named(response))
            file = await self.save(name, kind, body.pieces, self.credentials)
        else:
            content = await body.take(is_text=not is_file)
            if (text := body_text(content, media, read_as)) is None:
                download = self._download(response, content)
            elif len(content) > self.limits.max_value_bytes:
                raise self._too_large("max_value_bytes", response)
        headers = self._headers(response)
        return HttpResponse(
            response.status,
            self._scrub(text or ""),
            retry_after(response.headers, time.time()),
            download,
            headers.get("location"),
            headers,
            self._scrub(str(response.url)),
            file,
        )

    def _headers(self, response: ClientResponse) -> dict[str, str]:
        # A cookie is a credential that Sabar does not know, and so could not scrub later.
        names = dict.fromkeys(name.lower() for name in response.headers)
        joined = {n: ", ".join(response.headers.getall(n)) for n in names if n != "set-cookie"}
        return {
            name: self._scrub(value.encode(errors="replace").decode())
            for name, value in joined.items()
        }

    def _download(self, response: ClientResponse, content: bytes) -> Download:
        if self.credentials:
            self.credentials.check_file(content)
        return Download(*self._named(response), content)

    def _named(self, response: ClientResponse) -> tuple[str, str]:
        given = response.content_disposition and response.content_disposition.filename
        name = plain_name(self._scrub(given or response.url.name))
        kind = file_type(self._scrub(response.headers.get("content-type", "")), name)
        return with_suffix(name, kind), kind


def address_of(request: HttpRequest, connection: Connection | None) -> URL:
    """The request's whole URL, which must be at the connection's address."""
    try:
        url = as_written(request.url)
        if connection and not url.absolute:
            # With no path, the connection's address is the whole endpoint.
            slash = "/" if url.raw_path else ""
            url = as_written(f"{connection.base_url or ''}{slash}{request.url.lstrip('/')}")
    except ValueError as error:
        raise SabarError("invalid_url", f"'{request.url}' is not a URL: {error}") from None
    if connection and not same_origin(url, connection):
        message = f"'{request.url}' is outside the connection's address, {connection.base_url}"
        raise SabarError("invalid_url", message)
    return with_query(url, request.query)


def _redirected(
    request: HttpRequest, url: URL, response: ClientResponse
) -> tuple[HttpRequest, URL]:
    try:
        target = as_written(urljoin(str(url), response.headers["location"]))
        elsewhere = origin(target) != origin(url)
    except ValueError:
        raise SabarError("invalid_url", "The server's new address is not a URL") from None
    if response.status == 303 or (response.status < 303 and request.method == "POST"):
        method = "HEAD" if request.method == "HEAD" else "GET"
        request = replace(request, method=method, body=None, body_parts=())
    if elsewhere:
        kept = {k: value for k, value in request.headers.items() if k.lower() in _HARMLESS_HEADERS}
        request = replace(request, headers=kept)
    return request, target
