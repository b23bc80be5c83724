"""Serving model calls. A failure goes back to the run, whose timer decides on another try."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from opentelemetry.trace import SpanKind

from sabar.contracts.budgets import Payer
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import CallFinished, CallModel
from sabar.contracts.subjects import Queue
from sabar.contracts.transcript import ModelReply, ModelRequest
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.call_server import CallServer
from sabar.runtime.observability.metrics import count_usage
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.model_notes import ModelNotes
from sabar_model_gateway.capabilities import CapabilityWatch
from sabar_model_gateway.connection_slots import ConnectionSlots
from sabar_model_gateway.images import save_image, with_image_data, with_tool_images
from sabar_model_gateway.meter import Bill, Meter, failed
from sabar_model_gateway.prices import Prices
from sabar_model_gateway.providers import Providers
from sabar_model_gateway.spans import note_reply, note_request
from sabar_model_gateway.streaming import TextStream


class Gateway(CallServer[CallModel]):
    span_kind = SpanKind.CLIENT

    def __init__(
        self, platform: Platform, providers: Providers, prices: Prices, meter: Meter
    ) -> None:
        tracer = platform.telemetry.tracer("model-gateway")
        super().__init__(platform, tracer, Queue.MODELS, CallModel)
        self._providers = providers
        self._prices = prices
        self._capabilities = CapabilityWatch(platform, providers)
        self._meter = meter
        self._shares = ConnectionSlots(platform.settings.slots)

    def describe(self, command: CallModel) -> tuple[str, dict[str, str]]:
        model = command.request.choice.model
        return f"chat {model}", {"gen_ai.operation.name": "chat", "gen_ai.request.model": model}

    async def perform(self, command: CallModel) -> CallFinished:
        try:
            call = partial(self._showing_what_it_can, command)
            with self._shares.slot(command.org, command.request.choice.connection):
                reply = await self.reply(command.org, command.payers, command.request, call)
            return command.finished(reply=reply)
        except SabarError as error:
            return failed(command, error)

    async def reply(
        self,
        org: str,
        payers: Sequence[Payer],
        request: ModelRequest,
        call: Callable[[Credentials, ModelNotes], Awaitable[ModelReply]],
    ) -> ModelReply:
        """Makes `call` within the connection's limits and the budgets, and prices it."""
        choice = request.choice
        credentials, notes = await self.platform.connections.for_models(org, choice.connection)
        note_request(request, credentials.connection.provider)
        await self._providers.load(credentials.connection)
        notes = await self._capabilities.check(org, request, credentials, notes)
        try:
            bill = Bill(org, payers, notes, choice.model, request)
            async with self._meter.admitted(bill):
                reply = await call(credentials, notes)
                bill.note(reply)
        except SabarError as error:
            await self._capabilities.failed(org, request, notes, error.failure)
            raise
        await self._capabilities.succeeded(org, request, notes, reply)
        cost = await self._prices.of_reply(notes, choice.model, reply)
        reply = reply.model_copy(update={"usage": reply.usage.model_copy(update={"cost": cost})})
        count_usage(org, choice.model, reply.usage)
        note_reply(reply)
        return reply

    async def _showing_what_it_can(
        self, command: CallModel, credentials: Credentials, notes: ModelNotes
    ) -> ModelReply:
        """Unlike a user's image, a tool's never fails the call: its result has a text too."""
        org, request = command.org, command.request
        if not request.tool_images:
            return await self._call(command, request, credentials)
        if notes.support(request.choice.model, "images") != "unsupported":
            types = self._providers.image_types(credentials.connection)
            shown = await with_tool_images(request, org, self.platform, types)
            try:
                return await self._call(command, shown, credentials)
            except SabarError as error:
                if not await self._capabilities.may_blame_images(org, shown, notes, error.failure):
                    raise
        unseen = await with_tool_images(request, org, self.platform, ())
        return await self._call(command, unseen, credentials)

    async def _call(
        self, command: CallModel, request: ModelRequest, credentials: Credentials
    ) -> ModelReply:
        """The timeout starts here, as waiting for a connection's limit is not the model's doing."""
        try:
            async with (
                TextStream(self.platform.bus, command) as text,
                asyncio.timeout(command.timeout),
            ):
                request = await with_image_data(request, command.org, self.platform)
                save = partial(save_image, self.platform, command)
                return await self._providers.complete(request, credentials, text.add, save)
        except TimeoutError:
            choice = command.request.choice
            message = (
                f"The model '{choice.model}' on the connection '{choice.connection}' did not "
                f"finish within {command.timeout:g} s. Raise the `timeout` of '{command.node}'"
            )
            raise SabarError("timeout", message, retryable=True) from None
