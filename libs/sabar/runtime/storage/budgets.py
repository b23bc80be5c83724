"""Budgets, and the counters of what was spent under them, which all replicas share."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from pymongo.errors import DuplicateKeyError

from sabar.contracts.budgets import (
    NEEDS_A_LIMIT,
    Budget,
    BudgetChange,
    BudgetView,
    Payer,
    Period,
    Spend,
)
from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.storage.cache import FRESH_SECONDS, Cache
from sabar.runtime.storage.database import Database, Document

_LIMITS = {"tokens", "cost"}
_NANO = 10**9
"""Money is counted in whole billionths of a dollar, so that a sum is exact."""


@dataclass(frozen=True)
class BudgetAccount:
    """A budget, and the counter that it is held against for one call."""

    budget: Budget
    counter: str
    run: str | None = None
    resets_at: datetime | None = None


def accounts_of(
    org: str, budgets: Sequence[Budget], payers: Sequence[Payer], now: datetime
) -> list[BudgetAccount]:
    """List the accounts that a call is charged to. `payers` begins with the first ancestor."""
    accounts = []
    for budget in budgets:
        bound = [payer for payer in payers if budget.workflow in (None, payer.workflow)]
        if budget.period == "run":
            accounts += [
                BudgetAccount(budget, f"{org}/{payer.run}", payer.run) for payer in bound[:1]
            ]
        elif bound or budget.workflow is None:
            accounts.append(_period_account(org, budget, now))
    return accounts


def _period_account(org: str, budget: Budget, now: datetime) -> BudgetAccount:
    day = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if budget.period == "day":
        label, end = f"{day:%Y-%m-%d}", day + timedelta(days=1)
    else:
        label, end = f"{day:%Y-%m}", (day.replace(day=1) + timedelta(days=31)).replace(day=1)
    return BudgetAccount(budget, f"{org}/{label}/{budget.workflow or ''}", resets_at=end)


class Budgets:
    """The store of budgets and of what was spent."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("budgets")
        self._counters = database.table("spend")
        self._cache = Cache(self._load)
        self._budgeted: frozenset[str] = frozenset()
        self._listed_at = self._changed_at = float("-inf")

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("org")

    async def set(self, org: str, budget: Budget) -> None:
        query = {"_id": _id(org, budget.period, budget.workflow)}
        # Field by field, so that one which a later release has added stays.
        change = {"$set": {f"budget.{name}": value for name, value in budget.model_dump().items()}}
        with suppress(DuplicateKeyError):  # Someone else set it this very moment, and wins.
            await self._table.of(org).update(query, change, upsert=True)

    async def change(self, org: str, change: BudgetChange) -> Budget:
        """Change some limits in one write, so that a simultaneous change to the other is kept."""
        limits = change.model_dump(include=_LIMITS, exclude_unset=True)
        fields = change.model_dump(exclude=_LIMITS) | limits
        query: Document = {"_id": _id(org, change.period, change.workflow)}
        sets_one = any(limit is not None for limit in limits.values())
        if not sets_one:
            if len(limits) != 1:
                raise SabarError("invalid_request", NEEDS_A_LIMIT)
            query |= {f"budget.{other}": {"$ne": None} for other in _LIMITS - limits.keys()}
        update = {"$set": {f"budget.{name}": value for name, value in fields.items()}}
        write = partial(self._table.of(org).update, query, update, upsert=sets_one)
        try:
            changed = await write()
        except DuplicateKeyError:  # Someone else made it this very moment.
            changed = await write()
        if changed is None:
            raise SabarError("invalid_request", NEEDS_A_LIMIT)
        return _budget_in(changed)

    async def remove(self, org: str, period: Period, workflow: str | None) -> None:
        if not await self._table.of(org).delete({"_id": _id(org, period, workflow)}):
            owner = f"The workflow '{workflow}'" if workflow else "The organisation"
            raise SabarError("not_found", f"{owner} has no budget per {period}")

    async def views(self, org: str) -> list[BudgetView]:
        """List an organisation's budgets, with what has been spent under each."""
        budgets, now = await self._load(org), datetime.now(UTC)
        dated = {each: _period_account(org, each, now) for each in budgets if each.period != "run"}
        spent = await self.spent(org, list(dated.values()))
        return [
            BudgetView(**dict(each), spent=spent[account.counter], resets_at=account.resets_at)
            if (account := dated.get(each))
            else BudgetView(**dict(each))
            for each in budgets
        ]

    async def watch(self) -> None:
        """Keep listing the organisations with a budget, so that others' calls read nothing."""
        while True:
            began = time.monotonic()
            self._budgeted = frozenset(
                await retry_on_outage(lambda: self._table.unscoped.distinct("org"))
            )
            self._listed_at = began
            await asyncio.sleep(FRESH_SECONDS / 2)

    def changed(self) -> None:
        """Drop what is cached, because a budget may have changed."""
        self._changed_at = time.monotonic()
        self._cache.clear()

    async def in_force(self, org: str) -> Sequence[Budget]:
        """List an organisation's budgets, from a cache."""
        listed = self._listed_at > max(self._changed_at, time.monotonic() - 2 * FRESH_SECONDS)
        return () if listed and org not in self._budgeted else await self._cache.get(org)

    async def spent(self, org: str, accounts: Sequence[BudgetAccount]) -> dict[str, Spend]:
        """Give what has been spent, by counter."""
        spent = {account.counter: Spend() for account in accounts}
        for found in await self._counters.latest(org).find({"_id": {"$in": list(spent)}}):
            spent[found["_id"]] = Spend(tokens=found["tokens"], cost=found["nanodollars"] / _NANO)
        return spent

    async def charge(self, org: str, accounts: Sequence[BudgetAccount], spend: Spend) -> None:
        """Add to the counters. An unconfirmed write is made again: too much is the safer error."""
        change = {"$inc": {"tokens": spend.tokens, "nanodollars": round(spend.cost * _NANO)}}

        async def add(counter: str) -> None:
            write = partial(self._counters.of(org).update, {"_id": counter}, change, upsert=True)
            try:
                await retry_on_outage(write)
            except DuplicateKeyError:  # Another call made the counter just now.
                await retry_on_outage(write)

        await asyncio.gather(*map(add, {account.counter for account in accounts}))

    async def erase(self, org: str, runs: Sequence[str]) -> None:
        await self._counters.of(org).delete({"_id": {"$in": [f"{org}/{run}" for run in runs]}})

    async def _load(self, org: str) -> list[Budget]:
        found = await self._table.of(org).find({}, sort=[("_id", 1)])
        return [_budget_in(each) for each in found]


def _budget_in(document: Document) -> Budget:
    return Budget.model_validate(document["budget"], extra="ignore")


def _id(org: str, period: Period, workflow: str | None) -> str:
    return f"{org}/{workflow or ''}/{period}"
