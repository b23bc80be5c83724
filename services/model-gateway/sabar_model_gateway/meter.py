"""Hold every call that costs money to its connection's limits, then to the budgets."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from pydantic_core import to_json

from sabar.contracts.base import Json
from sabar.contracts.budgets import Payer, Spend
from sabar.contracts.failures import BUDGET_EXCEEDED, SabarError
from sabar.contracts.memo import once
from sabar.contracts.messages import CallFinished, Command
from sabar.contracts.transcript import ChatMessage, ModelReply, ModelRequest, ToolSpec, Usage
from sabar.runtime.connections.throttle import Throttle
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.storage.budgets import BudgetAccount, Budgets, accounts_of
from sabar.runtime.storage.database import Database
from sabar.runtime.storage.model_notes import ModelNotes
from sabar_model_gateway.prices import Prices
from sabar_model_gateway.providers.audio_api import Audio
from sabar_model_gateway.providers.endpoint import CALL_ACCEPTED

_BYTES_A_TOKEN = 4
_AUDIO_BYTES_A_SECOND = 4000
_AUDIO_TOKENS_A_SECOND = 10


@dataclass
class Bill:
    """What one attempt at a call is charged for, and to whom."""

    org: str
    payers: Sequence[Payer]
    notes: ModelNotes
    model: str
    sent: object
    """Its size stands in for the input tokens, if the provider does not count them."""
    usage: Usage = field(default_factory=Usage)
    received: object = ""
    """Likewise for the output. The caller sets this and `usage` once it has the reply."""
    stated_cost: float | None = None
    audio: Audio | None = None
    """Set for a transcription. Its file's size stands in for what the provider does not count."""
    audio_bytes: int = 0

    def note(self, reply: ModelReply) -> None:
        self.usage, self.received = reply.usage, reply.message.parts
        self.stated_cost = reply.stated_cost


class InterruptedCall(SabarError):
    """A failure after the provider accepted the call, which it may bill without saying how much."""

    def __init__(self, error: SabarError) -> None:
        super().__init__(error.failure.code, error.failure.message)
        self.failure = error.failure


def failed(command: Command, error: SabarError) -> CallFinished:
    """The result of a call that failed, with an unknown cost if it broke off."""
    usage = Usage(cost=None) if isinstance(error, InterruptedCall) else None
    return command.finished(failure=error.failure, usage=usage)


class Meter:
    def __init__(
        self,
        budgets: Budgets,
        prices: Prices,
        database: Database,
        settings: Settings,
        closing: asyncio.Event,
    ) -> None:
        self._budgets = budgets
        self._prices = prices
        self._throttle = Throttle(database, settings, closing)

    @asynccontextmanager
    async def admitted(self, bill: Bill) -> AsyncIterator[None]:
        """Admit a call, and charge it on the way out.

        Entering raises `throttled`, `budget_exceeded` or `price_unknown`.
        """
        # Inside the connection's limits, so that a call that waited sees what those ahead spent.
        async with self._throttle.admitted(bill.org, bill.notes.connection):
            budgets = await retry_on_outage(partial(self._budgets.in_force, bill.org))
            accounts = accounts_of(bill.org, budgets, bill.payers, datetime.now(UTC))
            if accounts:
                await self._check(bill, accounts)
            call_accepted, refused = asyncio.Event(), False
            token = CALL_ACCEPTED.set(call_accepted)
            try:
                yield
            except SabarError as error:
                refused = not call_accepted.is_set() and error.failure.code != "timeout"
                if refused:
                    raise
                raise InterruptedCall(error) from None
            finally:
                CALL_ACCEPTED.reset(token)
                if accounts and not refused:
                    # Cancelling a run must not cancel its charge.
                    await asyncio.shield(self._charge(bill, accounts))

    async def _check(self, bill: Bill, accounts: Sequence[BudgetAccount]) -> None:
        spent = await retry_on_outage(partial(self._budgets.spent, bill.org, accounts))
        for account in accounts:
            if account.budget.is_used_up(spent[account.counter]):
                raise _exceeded(account, spent[account.counter])
        in_money = next((each for each in accounts if each.budget.cost is not None), None)
        if in_money and await self._cost(bill, Usage(input_tokens=1)) is None:
            raise SabarError(
                "price_unknown",
                f"{_named(in_money)} is in money, and the model '{bill.model}' has no known price. "
                f"Set one on the connection '{bill.notes.connection.name}' (0 if it is free)",
            )

    async def _charge(self, bill: Bill, accounts: Sequence[BudgetAccount]) -> None:
        spend = await (self._audio_spend(bill, bill.audio) if bill.audio else self._spend(bill))
        await self._budgets.charge(bill.org, accounts, spend)

    async def _spend(self, bill: Bill) -> Spend:
        usage = bill.usage
        if not usage.input_tokens:
            output = usage.output_tokens or _estimated(bill.received)
            usage = Usage(input_tokens=max(_estimated(bill.sent), 1), output_tokens=output)
        cost = await self._prices.cost(bill.notes, bill.model, usage, bill.stated_cost)
        if cost is None:  # Its input has a price, or `_check` would have refused it.
            cost = await self._cost(bill, Usage(input_tokens=usage.input_tokens))
        return Spend(tokens=usage.input_tokens + usage.output_tokens, cost=cost or 0)

    async def _audio_spend(self, bill: Bill, audio: Audio) -> Spend:
        usage, seconds = bill.usage, audio.seconds or bill.audio_bytes / _AUDIO_BYTES_A_SECOND
        if not usage.input_tokens:
            sound = max(round(seconds * _AUDIO_TOKENS_A_SECOND), 1)
            usage = Usage(input_tokens=sound, output_tokens=_estimated(bill.received))
        audio = Audio(seconds, audio.tokens or usage.input_tokens)
        cost = await self._prices.of_audio(bill.notes, bill.model, usage, audio, bill.stated_cost)
        return Spend(tokens=usage.input_tokens + usage.output_tokens, cost=cost or 0)

    async def _cost(self, bill: Bill, usage: Usage) -> float | None:
        if bill.audio:
            return await self._prices.of_audio(bill.notes, bill.model, usage, Audio(seconds=1))
        return await self._prices.cost(bill.notes, bill.model, usage)


def _estimated(content: object) -> int:
    if not isinstance(content, ModelRequest):
        return len(to_json(content)) // _BYTES_A_TOKEN
    rest = to_json(content.model_copy(update={"messages": (), "tools": ()}))
    items = (*content.messages, *content.tools)
    return (len(rest) + sum(once(_size, each) for each in items)) // _BYTES_A_TOKEN


def _size(item: ChatMessage | ToolSpec) -> int:
    # An image's bytes and a reply's signed copy say nothing of tokens.
    unread: Json = {"native": True, "parts": {"__all__": {"data"}}}
    return len(to_json(item, exclude=unread))


def _named(account: BudgetAccount) -> str:
    workflow = account.budget.workflow
    owner = f"the workflow '{workflow}'" if workflow else "the organisation"
    return f"The budget per {account.budget.period} of {owner}"


def _exceeded(account: BudgetAccount, spent: Spend) -> SabarError:
    budget = account.budget
    if budget.tokens is not None and spent.tokens >= budget.tokens:
        amounts = f"{spent.tokens:,} of {budget.tokens:,} tokens"
    else:
        amounts = f"${spent.cost:,.8g} of ${budget.cost:,.8g}"
    if account.run:
        message = (
            f"{_named(account)} is used up by {account.run}: {amounts}. An owner can raise it "
            "in Settings, under Budgets (`sabar budgets set`). Then retry the run"
        )
    else:
        message = (
            f"{_named(account)} is used up: {amounts}. An owner can raise it in Settings, under "
            "Budgets (`sabar budgets set`), or it begins again at "
            f"{account.resets_at:%Y-%m-%d %H:%M} UTC. Then retry the run"
        )
    return SabarError(BUDGET_EXCEEDED, message)
