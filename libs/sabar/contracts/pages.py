"""A page of a list, with the cursor of the next."""

from typing import Generic, TypeVar

from sabar.contracts.base import Contract

T = TypeVar("T")


class Page(Contract, Generic[T]):
    items: list[T]
    next: str | None = None
    """Pass it as `cursor` to get the next page."""
