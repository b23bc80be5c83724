"""MongoDB. The only module that imports Motor, and the only one that scopes by organisation."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import bson
from bson.errors import InvalidDocument
from bson.raw_bson import RawBSONDocument
from motor.motor_asyncio import AsyncIOMotorClient, AsyncIOMotorCollection
from pymongo import ReadPreference, ReturnDocument, UpdateOne, WriteConcern
from pymongo.errors import (
    BulkWriteError,
    ConfigurationError,
    DocumentTooLarge,
    DuplicateKeyError,
    ExecutionTimeout,
    OperationFailure,
    WriteConcernError,
    WriteError,
)
from pymongo.read_concern import ReadConcern

from sabar.contracts.base import FORMAT
from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.outages import Outage, is_outage

Document: TypeAlias = dict[str, Any]
Collection: TypeAlias = "AsyncIOMotorCollection[Document]"

_GROUP_MS = 5000
_DUPLICATE_KEY = 11000
_LARGEST_DOCUMENT = 16 * 1024 * 1024
_DURABLE = WriteConcern(w="majority", j=True, wtimeout=5000)


class PartlyRefused(OperationFailure):
    """MongoDB refused some writes of a batch for good, and made the others."""

    def __init__(self, results: Sequence[object]) -> None:
        first = next(result for result in results if isinstance(result, Exception))
        super().__init__(repr(first), getattr(first, "code", None))
        self.results = results
        """For each write, its result or its error."""


class Database:
    def __init__(self, options: Mapping[str, Any], name: str) -> None:
        try:
            self._client: AsyncIOMotorClient[Document] = AsyncIOMotorClient(
                **options,
                serverSelectionTimeoutMS=3000,
                connectTimeoutMS=3000,
                socketTimeoutMS=6000,
            )
        except (ConfigurationError, ValueError):
            raise SabarError("invalid_setting", "SABAR_MONGO_URL is not a MongoDB URL") from None
        self._db = self._client.get_database(
            name,
            write_concern=_DURABLE,
            read_preference=ReadPreference.PRIMARY,
            read_concern=ReadConcern("majority"),
        )

    def table(self, name: str) -> "Table":
        return Table(self._db[name])

    async def ping(self) -> None:
        await self._db.command("ping")

    def close(self) -> None:
        self._client.close()


def stamped(org: str, document: Document) -> Document:
    return {**document, "org": org, "format": FORMAT}


class Table:
    def __init__(self, collection: Collection) -> None:
        self.unscoped = collection
        """For the platform's own work across organisations, never for a caller's request."""
        self.unjournaled = collection.with_options(
            write_concern=WriteConcern(w=1), read_concern=ReadConcern("local")
        )
        """Likewise, for data that is rebuilt if a crash loses it, and so skips the journal."""

    def of(self, org: str) -> "Scoped":
        return Scoped(self.unscoped, org)

    def latest(self, org: str) -> "Scoped":
        """Like `of`, but it sees what `unjournaled` has just written."""
        return Scoped(self.unjournaled, org)

    async def insert_each(self, documents: Sequence[Document]) -> list[bool]:
        """Insert documents in one journaled write. False where the id was already taken."""
        # Encoded here, as PyMongo would give up on them all for one that it cannot send.
        encoded = [_encoded(document) for document in documents]
        results: list[bool | Exception]
        results = [each if isinstance(each, Exception) else True for each in encoded]
        sent = {n: each for n, each in enumerate(encoded) if not isinstance(each, Exception)}
        try:
            if sent:
                await self.unscoped.insert_many(sent.values(), ordered=False)
        except BulkWriteError as error:
            places = list(sent)
            for index, refusal in _refusals(error).items():
                results[places[index]] = False if refusal.code == _DUPLICATE_KEY else refusal
        if any(isinstance(result, Exception) for result in results):
            raise PartlyRefused(results)
        return [bool(result) for result in results]

    async def update_each(self, updates: Sequence[UpdateOne]) -> list[None]:
        try:
            await self.unjournaled.bulk_write(list(updates), ordered=False)
        except BulkWriteError as error:
            refusals = _refusals(error)
            raise PartlyRefused([refusals.get(n) for n in range(len(updates))]) from None
        return [None] * len(updates)


def _encoded(document: Document) -> RawBSONDocument | InvalidDocument:
    try:
        content = bson.encode(document)
    except (InvalidDocument, OverflowError, UnicodeError) as error:
        return InvalidDocument(type(error).__name__)
    if len(content) > _LARGEST_DOCUMENT:
        return DocumentTooLarge(str(len(content)))
    return RawBSONDocument(content)


def _refusals(error: BulkWriteError) -> dict[int, WriteError]:
    """The writes that MongoDB refused, by their place. Raises if it confirmed none of them."""
    if is_outage(error):
        raise Outage("MongoDB did not confirm a write") from None
    for each in error.details["writeConcernErrors"]:
        raise WriteConcernError(each["errmsg"], each["code"], each) from None
    return {
        each["index"]: WriteError("refused", each["code"]) for each in error.details["writeErrors"]
    }


class Scoped:
    """One organisation's documents. No query through here can see another's."""

    def __init__(self, collection: Collection, org: str) -> None:
        self._collection = collection
        self._org = org

    def _where(self, query: Mapping[str, Any]) -> Document:
        return {**query, "org": self._org}

    async def get(self, query: Document, fields: Document | None = None) -> Document | None:
        return await self._collection.find_one(self._where(query), fields)

    async def find(
        self,
        query: Document,
        fields: Document | None = None,
        *,
        sort: Sequence[tuple[str, int]] | None = None,
        skip: int = 0,
        limit: int = 0,
    ) -> list[Document]:
        cursor = self._collection.find(
            self._where(query), fields, sort=sort, skip=skip, limit=limit
        )
        return await cursor.to_list(None)

    async def page(
        self,
        query: Document,
        fields: Document | None,
        *,
        by: str,
        after: str | int | None,
        limit: int,
        descending: bool = False,
    ) -> tuple[list[Document], str | None]:
        """Up to `limit` documents past a cursor, and the cursor of the next page."""
        if after is not None:
            query = {**query, by: {"$lt" if descending else "$gt": after}}
        order = [(by, -1 if descending else 1)]
        found = await self.find(query, fields, sort=order, limit=limit + 1)
        return found[:limit], str(found[limit - 1][by]) if len(found) > limit else None

    async def group(self, query: Document, figures: Document) -> list[Document] | None:
        """Aggregate the matching documents. None if there is too much to read in time."""
        stages = [{"$match": self._where(query)}, {"$group": figures}]
        try:
            return await self._collection.aggregate(stages, maxTimeMS=_GROUP_MS).to_list(None)
        except ExecutionTimeout:  # No outage: asking again would take as long.
            return None

    async def count(self, query: Document) -> int:
        return await self._collection.count_documents(self._where(query))

    async def distinct(self, field: str, query: Document, *, index: str | None = None) -> list[Any]:
        hint: Document = {"hint": index} if index else {}
        return await self._collection.distinct(field, self._where(query), **hint)

    async def scan(self, index: str, query: Document, *stages: Document) -> list[Document]:
        """Aggregate what a query finds through this index. Raises if that takes too long."""
        pipeline = [{"$match": self._where(query)}, *stages]
        cursor = self._collection.aggregate(
            pipeline, hint=index, maxTimeMS=_GROUP_MS, batchSize=999
        )
        try:
            return await cursor.to_list(None)
        except ExecutionTimeout:  # No outage: asking again would take as long.
            message = "There are too many runs to read. Choose a workflow or a shorter period"
            raise SabarError("limit_exceeded", message) from None

    async def insert(self, document: Document) -> bool:
        """Insert a document. False if a unique key was already taken."""
        try:
            await self._collection.insert_one(stamped(self._org, document))
        except DuplicateKeyError:
            return False
        return True

    async def update(
        self, query: Document, change: Document, *, upsert: bool = False
    ) -> Document | None:
        """Update one document, and give it as changed. None if none matched."""
        if upsert:
            first = {**change.get("$setOnInsert", {}), "format": FORMAT}
            change = {**change, "$setOnInsert": first}
        changed: Document | None = await self._collection.find_one_and_update(
            self._where(query), change, upsert=upsert, return_document=ReturnDocument.AFTER
        )
        return changed

    async def update_all(self, query: Document, change: Document | Sequence[Document]) -> None:
        await self._collection.update_many(self._where(query), change)

    async def compute(self, id_: str, fields: Document) -> Document:
        """Set fields from aggregation expressions, in one write. Makes the document if need be."""
        write = partial(
            self._collection.find_one_and_update,
            self._where({"_id": id_}),
            [{"$set": {**fields, "format": FORMAT}}],
            upsert=True,
            return_document=ReturnDocument.AFTER,
        )
        try:
            changed: Document = await write()
        except DuplicateKeyError:  # Another writer made it this very moment.
            changed = await write()
        return changed

    async def delete(self, query: Document) -> bool:
        return (await self._collection.delete_many(self._where(query))).deleted_count > 0
