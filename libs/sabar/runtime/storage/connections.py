"""Connections, with their secrets sealed."""

import time
from collections.abc import AsyncIterator, Sequence

from pydantic import SecretStr

from sabar.contracts.connections import (
    DEFAULT_ADDRESSES,
    MODEL_PROVIDERS,
    Allowance,
    Connection,
    ConnectionChange,
    NewConnection,
    Provider,
)
from sabar.contracts.failures import SabarError
from sabar.contracts.models import CAPABILITIES, Capability, ListedModel, Price
from sabar.contracts.pages import Page
from sabar.runtime.security.secrets import Credentials, Keyring
from sabar.runtime.storage.cache import Cache
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.model_notes import ModelNotes, field_of

_MOST_PRICES = 2000


class Connections:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._table = database.table("connections")
        self._keyring = keyring
        self.cache = Cache(self._open)

    async def prepare(self) -> None:
        await self._table.unscoped.create_index(["org", "name"])

    async def create(self, org: str, new: NewConnection) -> Connection:
        new.check_fit(new.provider)
        document = {
            **new.model_dump(exclude={"secret"}),
            "_id": f"{org}/{new.name}",
            "base_url": new.base_url or DEFAULT_ADDRESSES.get(new.provider),
            "secret": self._seal(org, new.name, new.secret),
        }
        if not await self._table.of(org).insert(document):
            raise SabarError("already_exists", f"There is already a connection '{new.name}'")
        return _shown(document)

    async def change(
        self, org: str, name: str, change: ConnectionChange, seen_at: str | None = None
    ) -> Connection:
        current = await self.get(org, name)
        # At the new address already, this is a repeat after a lost reply.
        if not change.base_url or change.base_url != current.base_url:
            _check_address(current, seen_at)
        change.check_fit(current.provider)
        fields = change.model_dump(exclude_unset=True, exclude={"base_url"})
        if "secret" in fields:
            fields["secret"] = self._seal(org, name, change.secret)
        if change.base_url not in (None, current.base_url):
            # Else anyone who may edit a connection could point its secret at their own server.
            reset: Document = {"secret": None, "allowance": Allowance().model_dump()}
            reset |= {"host_key": None, "models.observed": {}, "models.lacking": {}}
            fields = {**reset, **fields, "base_url": change.base_url}
        return await self._set(org, current, fields) if fields else current

    async def allow(
        self, org: str, name: str, allowance: Allowance, seen_at: str | None = None
    ) -> Connection:
        current = await self.get(org, name)
        _check_address(current, seen_at)
        return await self._set(org, current, {"allowance": allowance.model_dump()})

    async def delete(self, org: str, name: str) -> None:
        if not await self._table.of(org).delete({"name": name}):
            raise _missing(name)

    async def get(self, org: str, name: str) -> Connection:
        return _shown(await self._document(org, name))

    async def page(self, org: str, after: str | None, limit: int) -> Page[Connection]:
        found, cursor = await self._table.of(org).page(
            {}, None, by="name", after=after, limit=limit
        )
        return Page(items=[_shown(document) for document in found], next=cursor)

    async def providers(self, org: str) -> dict[str, Provider]:
        found = await self._table.of(org).find({}, {"name": 1, "provider": 1})
        return {document["name"]: document["provider"] for document in found}

    async def credentials(self, org: str, name: str, *providers: Provider) -> Credentials:
        credentials, _ = await self.cache.get((org, name))
        _check_provider(credentials.connection, providers)
        return credentials

    async def for_models(
        self, org: str, name: str, *, fresh: bool = False
    ) -> tuple[Credentials, ModelNotes]:
        credentials, notes = await (self._open if fresh else self.cache.get)((org, name))
        _check_provider(credentials.connection, MODEL_PROVIDERS)
        return credentials, notes

    async def notes(self, org: str, name: str) -> ModelNotes:
        notes = _notes(await self._document(org, name))
        _check_provider(notes.connection, MODEL_PROVIDERS)
        return notes

    async def set_price(self, org: str, name: str, model: str, price: Price | None) -> None:
        notes = await self.notes(org, name)
        field, is_new = f"models.prices.{field_of(notes.connection, model)}", not notes.price(model)
        if is_new and price is None:
            raise SabarError("not_found", f"Connection '{name}' has no price set for '{model}'")
        if is_new and len(notes.document.get("prices", ())) >= _MOST_PRICES:
            raise SabarError(
                "limit_exceeded", f"A connection holds at most {_MOST_PRICES:,} prices"
            )
        change = {"$set": {field: price.model_dump()}} if price else {"$unset": {field: ""}}
        await self._table.of(org).update({"name": name}, change)

    async def observe(
        self, org: str, seen: Connection, model: str, capability: Capability, *, works: bool
    ) -> None:
        field = f"models.observed.{field_of(seen, model)}.{capability}"
        await self._note(org, seen, {"$set": {field: {"works": works, "at": time.time()}}})

    async def note_list(
        self, org: str, notes: ModelNotes, models: Sequence[ListedModel], *, forget: bool = False
    ) -> ModelNotes:
        """Keep what the provider says that its models lack. `forget` drops what calls refused."""
        lacking: dict[str, list[Capability]] = {}
        for model in models:
            for name in CAPABILITIES:
                if getattr(model.capabilities, name) == "unsupported":
                    lacking.setdefault(field_of(notes.connection, model.id), []).append(name)
        change: Document = {"$set": {"models.lacking": lacking}}
        if refusals := forget and notes.refusals():
            change["$unset"] = {f"models.observed.{path}": "" for path in refusals}
        elif lacking == notes.document.get("lacking", {}):
            return notes
        return await self._note(org, notes.connection, change) or notes

    def sealed(self) -> AsyncIterator[Document]:
        """Every organisation's secrets, still encrypted."""
        return self._table.unscoped.find({"secret": {"$type": "string"}}, {"org": 1, "secret": 1})

    async def reseal(self, seen: Document) -> bool:
        """False if the secret was changed meanwhile, in which case the newer one stays."""
        secret = self._keyring.open(seen["secret"], owner=seen["_id"])
        change = {"$set": {"secret": self._keyring.seal(secret, owner=seen["_id"])}}
        query = {"_id": seen["_id"], "secret": seen["secret"]}
        return await self._table.of(seen["org"]).update(query, change) is not None

    async def _note(self, org: str, seen: Connection, change: Document) -> ModelNotes | None:
        # What was learnt at one address says nothing about the next.
        query = {"name": seen.name, "base_url": seen.base_url}
        document = await self._table.of(org).update(query, change)
        self.cache.clear()
        return _notes(document) if document else None

    async def _set(self, org: str, seen: Connection, fields: Document) -> Connection:
        # A secret or an allowance is given for the address that was seen, and for no other.
        query = {"name": seen.name, "base_url": seen.base_url}
        document = await self._table.of(org).update(query, {"$set": fields})
        if document is None:
            raise SabarError("conflict", f"The connection '{seen.name}' changed meanwhile")
        return _shown(document)

    async def _document(self, org: str, name: str) -> Document:
        document = await self._table.of(org).get({"name": name})
        if document is None:
            raise _missing(name)
        return document

    async def _open(self, key: tuple[str, str]) -> tuple[Credentials, ModelNotes]:
        document = await self._document(*key)
        sealed = document["secret"]
        secret = self._keyring.open(sealed, owner="/".join(key)) if sealed else None
        notes = _notes(document)
        return Credentials(notes.connection, secret), notes

    def _seal(self, org: str, name: str, secret: SecretStr | None) -> str | None:
        if not secret:
            return None
        return self._keyring.seal(secret.get_secret_value(), owner=f"{org}/{name}")


def _shown(document: Document) -> Connection:
    shown = Connection.model_validate({**document, "has_secret": bool(document["secret"])})
    return shown.model_copy(update={"warnings": shown.unused_fields()})


def _notes(document: Document) -> ModelNotes:
    return ModelNotes(_shown(document), document.get("models", {}))


def _check_address(connection: Connection, seen_at: str | None) -> None:
    if seen_at not in (None, connection.base_url):
        raise SabarError(
            "conflict",
            f"The address of '{connection.name}' was changed meanwhile, to {connection.base_url}. "
            "Open the connection again, and check it",
        )


def _check_provider(connection: Connection, providers: Sequence[Provider]) -> None:
    name, provider = connection.name, connection.provider
    if provider not in providers:
        message = f"'{name}' is a connection to {provider}; this needs {' or '.join(providers)}"
        raise SabarError("wrong_connection", message)


def _missing(name: str) -> SabarError:
    return SabarError("not_found", f"There is no connection '{name}'")
