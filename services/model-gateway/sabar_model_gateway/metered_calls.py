"""What surrounds every chat call: the model's capabilities, limits, budgets, price and metrics."""

from collections.abc import Awaitable, Callable, Sequence

from sabar.contracts.budgets import Payer
from sabar.contracts.failures import SabarError
from sabar.contracts.transcript import ModelReply, ModelRequest
from sabar.runtime.observability.metrics import count_usage
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.model_notes import ModelNotes
from sabar_model_gateway.capabilities import CapabilityWatch
from sabar_model_gateway.meter import Bill, Meter
from sabar_model_gateway.prices import Prices
from sabar_model_gateway.providers import Providers
from sabar_model_gateway.spans import note_reply, note_request


class MeteredCalls:
    def __init__(
        self,
        connections: Connections,
        providers: Providers,
        capabilities: CapabilityWatch,
        prices: Prices,
        meter: Meter,
    ) -> None:
        self._connections = connections
        self._providers = providers
        self._capabilities = capabilities
        self._prices = prices
        self._meter = meter

    async def reply(
        self,
        org: str,
        payers: Sequence[Payer],
        request: ModelRequest,
        call: Callable[[Credentials, ModelNotes], Awaitable[ModelReply]],
    ) -> ModelReply:
        """Make `call` within the connection's limits and the budgets, and price it."""
        choice = request.choice
        credentials, notes = await self._connections.for_models(org, choice.connection)
        traits = self._providers.traits(credentials)
        note_request(request, traits.telemetry_name or credentials.connection.provider)
        await self._providers.load(credentials)
        await self._prices.prepare(credentials)
        notes = await self._capabilities.check(org, request, credentials, notes)
        try:
            bill = Bill(org, payers, notes, choice.model, request)
            async with self._meter.admitted(bill):
                reply = await call(credentials, notes)
                bill.note(reply)
        except SabarError as error:
            await self._capabilities.failed(org, request, notes, error.failure)
            raise
        await self._capabilities.succeeded(org, request, notes, traits, reply)
        cost = await self._prices.of_reply(notes, choice.model, reply)
        reply = reply.model_copy(update={"usage": reply.usage.model_copy(update={"cost": cost})})
        count_usage(org, payers, choice.model, reply.usage)
        note_reply(reply)
        return reply
