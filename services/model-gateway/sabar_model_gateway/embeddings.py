"""Answer the tool executor's requests for embeddings."""

import asyncio
import hashlib
from base64 import b64encode

from opentelemetry.trace import SpanKind, Tracer

from sabar.contracts import subjects
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import EmbedTexts, TextsEmbedded
from sabar.contracts.transcript import Usage
from sabar.runtime.circuits.gate import Gate
from sabar.runtime.circuits.route import Caller, route_of
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.observability.metrics import count_usage
from sabar.runtime.observability.telemetry import continuing, mark_failed
from sabar.runtime.storage.connections import Connections
from sabar_model_gateway.meter import Bill, Meter
from sabar_model_gateway.prices import Prices
from sabar_model_gateway.providers import Providers


class EmbeddingRequests:
    def __init__(
        self,
        bus: Bus,
        tracer: Tracer,
        connections: Connections,
        providers: Providers,
        prices: Prices,
        meter: Meter,
        gate: Gate,
    ) -> None:
        self._bus = bus
        self._connections = connections
        self._providers = providers
        self._prices = prices
        self._meter = meter
        self._gate = gate
        self._tracer = tracer

    async def run(self) -> None:
        await self._bus.answer(subjects.EMBEDDINGS, EmbedTexts, self._answer)

    async def _answer(self, asked: EmbedTexts) -> TextsEmbedded:
        model = asked.by.model
        with self._tracer.start_as_current_span(
            f"embeddings {model}",
            continuing(asked.traceparent),
            SpanKind.CLIENT,
            {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": model},
            record_exception=False,
        ) as span:
            try:
                reply = await self._watched(asked)
                count_usage(asked.org, asked.payers, model, reply.usage)
                span.set_attribute("gen_ai.usage.input_tokens", reply.usage.input_tokens)
                return reply
            except SabarError as error:
                failure = error.failure
            mark_failed(span, failure)
            return TextsEmbedded(failure=failure)

    async def _watched(self, asked: EmbedTexts) -> TextsEmbedded:
        """A search goes on by keywords alone, so its request is never held."""
        model, run = asked.by.model, asked.payers[-1].run if asked.payers else ""
        caller = Caller(route_of("", "", model), run, model)
        async with self._gate.watching(asked.org, asked.by.connection, caller):
            try:
                async with asyncio.timeout(asked.timeout):
                    return await self._embed(asked)
            except TimeoutError:
                message = f"The model '{model}' gave no embeddings within {asked.timeout:.0f} s"
                raise SabarError("timeout", message) from None

    async def _embed(self, asked: EmbedTexts) -> TextsEmbedded:
        connections, model = self._connections, asked.by.model
        credentials, notes = await retry_on_outage(
            lambda: connections.for_models(asked.org, asked.by.connection)
        )
        connection = credentials.connection
        await self._prices.prepare(credentials)
        bill = Bill(asked.org, asked.payers, notes, model, asked.texts)
        async with self._meter.admitted(bill):
            vectors = await self._providers.embed(credentials, model, asked.texts, asked.query)
            usage = bill.usage = Usage(input_tokens=vectors.tokens)
            bill.stated_cost = vectors.stated_cost
        cost = await self._prices.cost(notes, model, usage, vectors.stated_cost)
        space = f"{connection.provider} {connection.base_url} {model} {vectors.dimensions}"
        return TextsEmbedded(
            vectors=b64encode(vectors.packed).decode(),
            space=hashlib.sha256(space.encode()).hexdigest()[:16],
            usage=usage.model_copy(update={"cost": cost}),
        )
