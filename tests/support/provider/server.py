"""The scripted provider's HTTP server: it routes, checks the key, and writes the answer."""

import asyncio
import inspect
import json
import re
from contextlib import suppress
from itertools import count

from aiohttp import web

from tests.support.provider import (
    anthropic,
    audio,
    chat_completions,
    converse,
    embeddings,
    gemini,
    images,
    lists,
    ollama,
    prefix_cache,
    responses,
    vendors,
)
from tests.support.provider.checks import Rejected
from tests.support.provider.script import Drop, Fail, Raw, Wait
from tests.support.provider.turn import Turn

KEY = "sk-test-4f9c2a7e1b8d60355e0a"

_BY_NAME = {wire.NAME: wire for wire in (responses, chat_completions, anthropic, gemini, ollama)}
WIRES = tuple(_BY_NAME)
"""Those that a connection needs only an address and a key for."""
_BY_NAME["converse"] = converse
_ENDPOINTS = (*_BY_NAME.values(), images)
PROVIDER_OF = {name: name for name in WIRES}
PROVIDER_OF |= {"responses": "openai", "chat_completions": "openai_compatible"}
PROVIDER_OF["converse"] = "bedrock"


class ScriptedProvider:
    """A model provider whose `script` maps each request (`Seen`) to an answer.

    With `key=None` it asks for no key. An exception in the script is raised on leaving the block.
    """

    def __init__(self, script, key=KEY, *, record=True, port=0):
        self.script = script
        self.key = key
        self.streams = True
        """When false, `stream` is ignored and every answer is plain JSON."""
        self.vendor = None
        """One of `vendors`, to speak Chat Completions as that vendor does."""
        self.cache = None
        """A `PrefixCache`, to count tokens as the provider's prompt cache would."""
        self.models = {"small-1": {}}
        """What it lists: each id, with the capabilities that its metadata states, as booleans."""
        self.loops = False
        """When true, the last page of the list points back at the second."""
        self.embed = embeddings.by_words
        """From a request's texts to their vectors, a `Fail` or a `Raw`. It may be async."""
        self.embedded = []
        """The texts of each request for embeddings."""
        self.hear = lambda form: "Hello there"
        """From a transcription's form to its text, a `Fail` or a `Raw`. It may be async."""
        self.heard = []
        """The form of each request for a transcription."""
        self.requests = []
        self.rejections = []
        self._record = record
        self._port = port
        self._ids = count(1)
        self._script_error = None

    async def __aenter__(self):
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=4096).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        if self._script_error:
            raise self._script_error

    def base_url(self, wire):
        """What a connection's `base_url` is, for one of `WIRES`."""
        return self.url + _BY_NAME[wire].BASE

    async def _list(self, request):
        wire = _BY_NAME[lists.wire_of(request)]
        if self.key and _key(request, wire) != self.key:
            return _failure(request, wire, Fail(401))
        return web.json_response(await lists.answer(request, self.models, self.loops))

    async def _embed(self, request):
        wire = _BY_NAME[embeddings.wire_of(request)]
        try:
            if self.key and _key(request, wire) != self.key:
                raise Rejected(None, status=401)
            texts = embeddings.read(await request.json(), request)
        except Rejected as no:
            self.rejections.append(no.message or "wrong key")
            return _failure(request, wire, Fail(no.status, message=no.message, code=no.code))
        self.embedded.append(texts)
        answer = self.embed(texts)
        answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, Fail):
            return _failure(request, wire, answer)
        if isinstance(answer, Raw):
            return web.Response(status=answer.status, body=answer.body)
        return web.json_response(embeddings.reply(request, texts, answer))

    async def _transcribe(self, request):
        try:
            if self.key and _key(request, responses) != self.key:
                raise Rejected(None, status=401)
            form = await audio.read(request)
        except Rejected as no:
            self.rejections.append(no.message or "wrong key")
            return _failure(request, responses, Fail(no.status, message=no.message, code=no.code))
        self.heard.append(form | {"path": request.path})
        answer = self.hear(form)
        answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, Fail):
            return _failure(request, responses, answer)
        if isinstance(answer, Raw):
            return web.Response(status=answer.status, body=answer.body)
        return web.json_response(audio.reply(form, answer))

    async def _handle(self, request):
        if audio.is_for(request):
            return await self._transcribe(request)
        if embeddings.wire_of(request):
            return await self._embed(request)
        if lists.wire_of(request):
            return await self._list(request)
        return await self._answer(request)

    async def _answer(self, request):
        wire = next((w for w in _ENDPOINTS if re.fullmatch(w.PATH, request.path)), None)
        if wire is None or request.method != "POST":
            return web.Response(status=404, text="404 page not found")
        wire = self.vendor if wire is chat_completions and self.vendor else wire
        return await self._serve(request, wire, await request.content.read())

    async def _serve(self, request, wire, raw):
        try:
            seen = self._accept(request, wire, raw)
        except Rejected as no:
            if self._record:
                self.rejections.append(no.message or "wrong key")
            return _failure(request, wire, Fail(no.status, message=no.message, code=no.code))
        try:
            answer = self.script(seen)
            answer = await answer if inspect.isawaitable(answer) else answer
            if not isinstance(answer, Fail | Raw):
                answer = Turn.of(answer, str(next(self._ids)), seen, len(raw) // 4)
                if self.cache:
                    counts = self.cache.use(seen)
                    answer.input_tokens, answer.cached_tokens, answer.written_tokens = counts
        except Exception as error:
            self._script_error = self._script_error or error
            # Not a 500, which the caller would retry.
            answer = Fail(400, message=f"The provider's script failed: {error!r}")
        if isinstance(answer, Fail):
            return _failure(request, wire, answer, seen.model)
        if isinstance(answer, Turn) and wire is self.vendor and not self.streams:
            answer = wire.screened(answer)
        if isinstance(answer, Raw):
            headers = {"Content-Type": answer.content_type, **answer.headers}
            return web.Response(status=answer.status, body=answer.body, headers=headers)
        streams = self.streams and not request.path.endswith("/converse")
        if streams and seen.body.get("stream", wire.STREAMS_BY_DEFAULT):
            return await _stream(request, wire, answer)
        return web.json_response(wire.whole(answer))

    def _accept(self, request, wire, raw):
        if self.key and _key(request, wire) != self.key:
            raise Rejected(None, status=401)
        try:
            body = sent = json.loads(raw)
            if wire is not images and (b"cache" in raw or b'"system":[' in raw):
                model, is_router = (
                    sent.get("model", request.path),
                    isinstance(wire, vendors.OpenRouter),
                )
                body = prefix_cache.unmarked(wire.NAME, sent, model, is_router=is_router)
            seen = wire.read(body, request)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise Rejected(f"We could not parse the body of your request: {error!r}") from None
        seen.sent, seen.headers, seen.query = sent, request.headers, request.query
        seen.peer = request.transport and request.transport.get_extra_info("peername")
        if self._record:
            self.requests.append(seen)
        return seen


def _key(request, wire):
    if wire is gemini:
        return request.headers.get("x-goog-api-key", "")
    scheme, _, key = request.headers.get("Authorization", "").partition(" ")
    return key if scheme == "Bearer" else ""


def _failure(request, wire, fail, model=""):
    if wire is gemini and fail.status == 401:
        return web.json_response(gemini.wrong_key(), status=400)
    body = wire.error(fail.status, fail.message, fail.code, model=model, key=_key(request, wire))
    headers = {}
    if wire is converse:
        if fail.status == 401:
            fail = Fail(403, message="Authentication failed")
            body = {"Message": "Authentication failed: Please make sure your API Key is valid."}
        kind = converse.ERRORS.get(fail.status, "InternalServerException")
        headers["x-amzn-ErrorType"] = f"{kind}:http://internal.amazon.com/coral/com.amazon.bedrock/"
    if fail.retry_after is not None and wire is gemini:
        gemini.with_delay(body, fail.retry_after)
    elif fail.retry_after is not None:
        headers["Retry-After"] = f"{fail.retry_after:g}"
    return web.json_response(body, status=fail.status, headers=headers)


async def _stream(request, wire, turn):
    response = web.StreamResponse(headers={"Content-Type": wire.CONTENT_TYPE})
    # The caller may have been killed on purpose.
    with suppress(ConnectionError):
        await response.prepare(request)
        # Frames between two waits share one write, which keeps a benchmark's provider cheap.
        ready = []
        for frame in wire.frames(turn):
            if isinstance(frame, Wait):
                await response.write(b"".join(ready))
                ready.clear()
                await frame.event.wait()
            else:
                ready.append(frame if isinstance(frame, bytes) else frame.encode())
        if turn.ends(Drop):
            await response.write(b"".join(ready))
            # A client that learns of the cut together with the text may discard the text.
            await asyncio.sleep(0.05)
            if request.transport:
                request.transport.close()
        else:
            await response.write_eof(b"".join(ready))
    return response
