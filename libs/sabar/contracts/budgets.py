"""Budgets on tokens and money, and what has been spent of them."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sabar.contracts.base import Contract, Name, UserInput

Period = Literal["run", "day", "month"]


NEEDS_A_LIMIT = "a budget needs `tokens`, `cost` or both"


class BudgetChange(UserInput):
    """A limit that is left out stays as it is, and one that is null is lifted."""

    period: Period
    """Each run with its children, or a day or month in UTC."""
    workflow: Name | None = None
    """By default, the whole organisation."""
    tokens: Annotated[int, Field(ge=0, le=10**15, strict=True)] | None = None
    """Input and output together."""
    cost: Annotated[float, Field(ge=0, le=10**9, strict=True)] | None = None
    """In US dollars."""


class Budget(BudgetChange):
    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.tokens is None and self.cost is None:
            raise ValueError(NEEDS_A_LIMIT)
        return self

    def is_used_up(self, spent: "Spend") -> bool:
        return (self.tokens is not None and spent.tokens >= self.tokens) or (
            self.cost is not None and spent.cost >= self.cost
        )


class Spend(Contract):
    tokens: int = 0
    cost: float = 0


class BudgetView(Budget):
    spent: Spend | None = None
    """In this day or month. Null for a budget per run."""
    resets_at: datetime | None = None


class Payer(Contract):
    """A run that is charged for a call: the one that makes it, or an ancestor."""

    run: str
    workflow: str
