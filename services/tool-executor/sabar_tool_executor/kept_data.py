"""Give a call its organisation's stored values and data tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from secrets import token_hex

from sabar.blocks.kept_data import Scope
from sabar.contracts.base import Json
from sabar.contracts.messages import RunAction
from sabar.contracts.store import StoredValue
from sabar.contracts.tables import Cells, RowFilter
from sabar.contracts.workflow import workflow_key
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.storage.receipts import receipt_id
from sabar.runtime.storage.stored_values import ORGANISATION, Slot, StoredValues
from sabar.runtime.storage.table_calls import TableCalls


@dataclass(frozen=True)
class _Values:
    store: StoredValues
    org: str
    owner: str
    call: str

    async def get(self, key: str) -> StoredValue | None:
        return await retry_on_outage(lambda: self.store.get(self._slot(key)))

    async def set(self, key: str, value: Json, expires_in: float | None) -> dict[str, Json]:
        slot = self._slot(key)
        return await retry_on_outage(lambda: self.store.set(slot, value, expires_in, self.call))

    async def add(self, key: str, value: Json, expires_in: float | None) -> dict[str, Json]:
        slot = self._slot(key)
        return await retry_on_outage(lambda: self.store.add(slot, value, expires_in, self.call))

    async def increment(self, key: str, by: float, expires_in: float | None) -> dict[str, Json]:
        slot = self._slot(key)
        return await retry_on_outage(lambda: self.store.increment(slot, by, expires_in, self.call))

    async def delete(self, key: str) -> dict[str, Json]:
        return await retry_on_outage(lambda: self.store.delete(self._slot(key), self.call))

    def _slot(self, key: str) -> Slot:
        return Slot(self.org, self.owner, key)


@dataclass(frozen=True)
class _Rows:
    tables: TableCalls
    org: str
    name: str
    call: str

    async def find(self, wanted: RowFilter) -> list[dict[str, Json]]:
        return await retry_on_outage(lambda: self.tables.find(self.org, self.name, wanted))

    async def append(self, rows: Sequence[Cells]) -> int:
        org, name = self.org, self.name
        return await retry_on_outage(lambda: self.tables.append(org, name, rows, self.call))

    async def update(self, wanted: RowFilter, values: Cells) -> list[dict[str, Json]]:
        org, name, call = self.org, self.name, self.call
        return await retry_on_outage(lambda: self.tables.update(org, name, wanted, values, call))


@dataclass(frozen=True)
class CallKeptData:
    store: StoredValues
    tables: TableCalls
    command: RunAction

    def values(self, scope: Scope) -> _Values:
        about = self.command.about
        own = workflow_key(about.workflow, about.generation)
        owner = own if scope == "workflow" else ORGANISATION
        return _Values(self.store, self.command.org, owner, self._call)

    def table(self, name: str) -> _Rows:
        return _Rows(self.tables, self.command.org, name, self._call)

    @property
    def _call(self) -> str:
        # A poll belongs to no run, and is never repeated.
        return receipt_id(self.command.first_run, self.command.call or token_hex(8))
