"""The prices and capabilities of a connection's models.

They lie in the connection's own document, so that a call reads nothing more, and so that they
go when the connection does.
"""

import time
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote, unquote

from sabar.contracts.connections import Connection
from sabar.contracts.models import Capability, ModelPrice, Price, Support
from sabar.runtime.connections.kinds import kind_of
from sabar.runtime.storage.database import Document
from sabar.sdk import ModelKind

REFUSAL_SECONDS = 3600
"""How long a refused call marks a capability as unsupported. A provider can gain it later."""


def field_of(connection: Connection, model: str) -> str:
    """A model's name, in its one spelling and fit for a MongoDB field."""
    return _field(kind_of(connection), model)


@lru_cache(maxsize=1024)
def _field(kind: type[object], model: str) -> str:
    model = kind.canonical_model(model) if issubclass(kind, ModelKind) else model
    return "m" + quote(model, safe="").replace(".", "%2E")


@dataclass(frozen=True)
class ModelNotes:
    """`prices` are the user's, `lacking` is from the provider's list, `observed` from calls."""

    connection: Connection
    document: Document

    def price(self, model: str) -> Price | None:
        prices = self.document.get("prices")
        price = prices and prices.get(field_of(self.connection, model))
        return Price.model_validate(price, extra="ignore") if price else None

    def prices(self) -> list[ModelPrice]:
        prices = sorted(self.document.get("prices", {}).items())
        return [
            ModelPrice(model=unquote(field[1:]), price=Price.model_validate(price, extra="ignore"))
            for field, price in prices
        ]

    def observed(self, model: str, capability: Capability) -> Support:
        field = field_of(self.connection, model)
        seen = self.document.get("observed", {}).get(field, {}).get(capability)
        if seen is None:
            return "unverified"
        if seen["works"]:
            return "confirmed"
        return "unsupported" if time.time() < seen["at"] + REFUSAL_SECONDS else "unverified"

    def refusals(self) -> list[str]:
        """Where `observed` records a refused call."""
        return [
            f"{field}.{capability}"
            for field, findings in self.document.get("observed", {}).items()
            for capability, seen in findings.items()
            if not seen["works"]
        ]

    def support(self, model: str, capability: Capability) -> Support:
        lacking = self.document.get("lacking", {}).get(field_of(self.connection, model), ())
        return "unsupported" if capability in lacking else self.observed(model, capability)
