"""Make one model call: from a provider-neutral request to a provider-neutral reply."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace

from sabar.blocks.transcribe import Transcription
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.models import ListedModel
from sabar.contracts.transcript import ModelChoice, ModelReply, ModelRequest, Usage
from sabar.runtime.hosting.call_memory import current_memory
from sabar.runtime.hosting.memory_budget import COPIES, SMALL_BYTES
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar.sdk import ProviderTraits, Upload
from sabar_model_gateway.providers import (
    audio_api,
    embeddings,
    faults,
    history,
    hosted_tools,
    images_api,
    key_check,
    prompt_cache,
    replay,
    structured_output,
)
from sabar_model_gateway.providers.answer_text import AnswerText
from sabar_model_gateway.providers.endpoint import (
    Endpoint,
    explain_faults,
    model_kind,
    next_chunk,
    wire_of,
)
from sabar_model_gateway.providers.events import Decoder
from sabar_model_gateway.providers.model_metadata import ModelLister, NoList
from sabar_model_gateway.providers.quirks import Quirks, key_of, may_serve_open_models
from sabar_model_gateway.providers.reply_builder import ReplyBuilder
from sabar_model_gateway.providers.rules import Amendments
from sabar_model_gateway.providers.transports import Chunks, Transports
from sabar_model_gateway.providers.wire import JsonObject, Reader

OnText = Callable[[str], Awaitable[None]]

_DRAIN_SECONDS = 0.1
_MOST_PAUSES = 5


class Providers:
    """All that the gateway asks of a provider: replies, images, transcripts, vectors and models."""

    def __init__(self, egress: Egress, limits: Limits) -> None:
        self._limits = limits
        self._transports = Transports(egress)
        self._quirks = Quirks()
        self._caching = prompt_cache.Planner()

    async def load(self, credentials: Credentials) -> None:
        """Import the connection's SDK, if it has one, before a call's clock starts."""
        wire = wire_of(credentials)
        await self._transports.get(wire.transport)
        await self._transports.load(wire.libraries)

    async def complete(
        self,
        request: ModelRequest,
        credentials: Credentials,
        on_text: OnText,
        save: hosted_tools.Save | None = None,
    ) -> ModelReply:
        """Make one attempt, with no deadline. `on_text` gets the reply's text piece by piece."""
        with explain_faults(credentials, request.choice.model):
            endpoint = await Endpoint.to(credentials, self._transports, request.choice.model)
            return await self._complete(request, endpoint, on_text, save)

    async def draw(
        self, credentials: Credentials, body: JsonObject
    ) -> tuple[tuple[str, bytes], Usage]:
        """Generate an image with the Images API. Return its media type and bytes, and the usage."""
        with explain_faults(credentials, body.get("model")):
            endpoint = await Endpoint.to(credentials, self._transports)
            return await images_api.draw(endpoint, body, self._limits)

    async def transcribe(
        self, credentials: Credentials, asked: Transcription, file: Upload
    ) -> audio_api.Transcript:
        with explain_faults(credentials, asked.model):
            endpoint = await Endpoint.to(credentials, self._transports)
            # OpenAI's package sends no multipart body that it did not encode itself.
            endpoint = replace(endpoint, transport=await self._transports.get("plain_http"))
            return await audio_api.transcribe(endpoint, asked, file, self._limits)

    def traits(self, credentials: Credentials) -> ProviderTraits:
        return model_kind(credentials).traits()

    def takes_pdfs(self, credentials: Credentials, model: str) -> bool:
        """Only a provider that refuses what its model cannot see is trusted with a PDF."""
        refuses = self.traits(credentials).unseen_images == "refused"
        return refuses and wire_of(credentials, model).pdfs

    def image_types(self, credentials: Credentials, model: str) -> tuple[str, ...]:
        return wire_of(credentials, model).image_types

    async def models(self, credentials: Credentials, *, testing: bool = False) -> list[ListedModel]:
        """With `testing`, a cloud that keeps its list from a working connection gives none."""
        with explain_faults(credentials, None):
            endpoint = await Endpoint.to(credentials, self._transports)
            try:
                return await ModelLister(endpoint, self._limits).read()
            except NoList:
                if not testing:
                    raise
            await key_check.check_calls(endpoint)
            return []

    async def is_key_accepted(self, credentials: Credentials) -> bool:
        with explain_faults(credentials, None):
            endpoint = await Endpoint.to(credentials, self._transports)
            return await key_check.is_key_accepted(endpoint, self._limits)

    async def embed(
        self, credentials: Credentials, model: str, texts: list[str], query: bool
    ) -> embeddings.Vectors:
        with explain_faults(credentials, model):
            endpoint = await Endpoint.to(credentials, self._transports)
            return await embeddings.embed(endpoint, self._limits, model, texts, query)

    async def _complete(
        self,
        request: ModelRequest,
        endpoint: Endpoint,
        on_text: OnText,
        save: hosted_tools.Save | None,
    ) -> ModelReply:
        wire, connection, choice = endpoint.wire, endpoint.connection, request.choice
        request = history.without_old_images_of_other_types(request, wire)
        _check_images(request, endpoint)
        _check_hosted(request, endpoint)
        request, answer = structured_output.plan(request, endpoint.traits, wire.dialect)
        request = history.prepare(request, wire)
        subject = f"The reply of model '{choice.model}' on connection '{connection.name}'"
        key = key_of(endpoint.credentials, choice.model)
        text = AnswerText(
            request,
            possible=may_serve_open_models(endpoint.base_url),
            expected=self._quirks.reasons_in_its_text(key),
        )
        builder = ReplyBuilder(endpoint.credentials, self._limits, subject, answer, text)
        kind = model_kind(endpoint.credentials)
        body = self._caching.planned(wire.body(request, answer), request, wire.name, kind, key)
        reader = await self._send(endpoint, choice, body, builder, on_text)
        native = replay.as_native(reader.finish(), wire.name, request)
        hosted = await hosted_tools.as_calls(builder.hosted_results, request.hosted, save)
        await current_memory().give_way(builder.size)
        reply = builder.build(native, hosted)
        if text.had_reasoning or reply.message.text:
            self._quirks.note_reply(key, reasoned_in_its_text=text.had_reasoning)
        if rest := builder.take_text():
            await on_text(rest)
        return reply

    async def _send(
        self,
        endpoint: Endpoint,
        choice: ModelChoice,
        body: JsonObject,
        builder: ReplyBuilder,
        on_text: OnText,
    ) -> Reader:
        """Send the request, and again after each refusal that names a rule of the server's.

        Servers refuse caching in too many words to list, so any other refusal earns a try without.
        """
        key = key_of(endpoint.credentials, choice.model)
        known = endpoint.wire.rules + prompt_cache.RULES
        amendments = Amendments(body, known, self._quirks.rules(key))
        suspects_caching = False
        while True:
            reader = endpoint.wire.reader(builder, amendments.body)
            try:
                await _request_until_done(endpoint, choice, reader, on_text)
            except faults.Fault as fault:
                if reader.recover(fault):
                    return reader
                if reader.recognised:
                    raise
                if amendments.amend(fault):
                    # At once: on a tight rate limit, only the next attempt has room for the body.
                    self._quirks.note_rules(key, amendments.rules)
                elif suspects_caching or not prompt_cache.may_be_the_cause(fault, amendments.body):
                    raise
                else:
                    suspects_caching = True
                    unmarked = prompt_cache.NO_CACHING.obey(body)
                    amendments = Amendments(unmarked, known, amendments.rules)
            else:
                if suspects_caching:
                    self._quirks.note_rules(key, (*amendments.rules, prompt_cache.NO_CACHING))
                return reader


def _check_hosted(request: ModelRequest, endpoint: Endpoint) -> None:
    if request.hosted and not endpoint.wire.hosted_tools:
        raise SabarError(
            "unsupported_capability",
            f"The tool '{request.hosted[0].name}' runs at the provider, through OpenAI's Responses "
            f"API, which connection '{endpoint.connection.name}' does not use. Give the tool a "
            "`connection` of its own",
        )


def _check_images(request: ModelRequest, endpoint: Endpoint) -> None:
    for image in request.images:
        if image.media_type not in endpoint.wire.image_types:
            raise SabarError(
                "unsupported_image",
                f"Connection '{endpoint.connection.name}' cannot take an image of type "
                f"'{image.media_type}'. Send one of {', '.join(endpoint.wire.image_types)}",
            )


async def _request_until_done(
    endpoint: Endpoint, choice: ModelChoice, reader: Reader, on_text: OnText
) -> None:
    url = endpoint.url_of(choice.model)
    body = reader.body
    for _ in range(_MOST_PAUSES + 1):
        sent = endpoint.wire.on_the_wire(url, prompt_cache.marked(body))
        async with aclosing(endpoint.send(*sent, choice)) as chunks:
            await _read(chunks, endpoint.wire.decoder(), reader, on_text)
        if (following := reader.continuation()) is None:
            return
        body = following
    raise faults.cut_short()


async def _read(chunks: Chunks, decoder: Decoder, reader: Reader, on_text: OnText) -> None:
    builder = reader.builder
    any_event, chunk = False, None
    while chunk != b"" and not reader.closed:
        chunk = await next_chunk(chunks)
        try:
            for event in decoder.feed(chunk):
                any_event = True
                if event.get("error"):
                    raise faults.from_event(event)
                reader.read(event)
                if reader.closed:
                    break
        finally:
            # Once for all the chunk's events, and also for those that came before an error.
            if text := builder.take_text():
                await on_text(text)
        if reader.closed:
            await _drain(chunks)
        builder.check_size(decoder.buffered)
        if (size := builder.size + decoder.buffered) > SMALL_BYTES:
            await current_memory().reserve(size * 2 * COPIES)
    if not reader.finished:
        raise faults.bad_reply() if any_event and not reader.recognised else faults.cut_short()


async def _drain(chunks: Chunks) -> None:
    """Read a body to its end, which follows the last event closely, so its socket is reused."""
    with suppress(TimeoutError, SabarError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in chunks:
                pass
