"""Store workflows' immutable definitions, and load their published versions."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass

from pydantic_core import from_json, to_json
from pymongo.errors import DuplicateKeyError

from sabar.blocks.base import Catalog
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError, TooNew
from sabar.contracts.workflow import workflow_key
from sabar.engine.definition.dependencies import DependencyKind, dependencies_of
from sabar.engine.definition.plan import Plan
from sabar.runtime.hosting.heavy_work import computed
from sabar.runtime.storage.cache import Cache
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.pauses import Pauses


@dataclass(frozen=True)
class Release:
    """A workflow that can be run: a published version or, without a number, a draft."""

    org: str
    name: str
    version: int | None
    definition: str
    plan: Plan
    generation: int = 0
    """How many deleted workflows had its name before it."""
    paused: bool = False
    """A run of it would wait. Only `release` tells: a draft is never paused."""

    @property
    def key(self) -> str:
        """Its name in a run's id, where a deleted workflow's run must not count as a repeat."""
        return workflow_key(self.name, self.generation)

    @property
    def converses(self) -> bool:
        return any(trigger.converses for trigger in self.plan.triggers.values())


def digest_of(data: Json) -> str:
    return hashlib.sha256(to_json(data)).hexdigest()


class Workflows:
    def __init__(self, database: Database, catalog: Catalog) -> None:
        self.table = database.table("workflows")
        self.versions = database.table("versions")
        self.definitions = database.table("definitions")
        self._catalog = catalog
        self._plans = Cache(self._load_plan, seconds=3600, size=1000)
        self.cache = Cache(self._load_published)
        self.pauses = Pauses(self.table)

    async def prepare(self) -> None:
        await self.table.unscoped.create_index(["org", "name"])
        await self.versions.unscoped.create_index(["org", "name", "version"])
        await self.table.unscoped.create_index(
            ["org", "routes"], unique=True, partialFilterExpression={"routes": {"$gt": ""}}
        )
        await self.pauses.prepare()

    async def is_paused(self, org: str, name: str) -> bool:
        """Whether a workflow is paused, as of up to a second ago. It is cached."""
        return await self.pauses.is_paused(org, name)

    async def define(self, org: str, data: Json, generation: int = 0) -> str:
        """Store a definition under its digest, which runs then refer to."""
        digest = digest_of(data)
        # Retention spares what a living workflow uses, even if a deleted one stored it first.
        change = {
            "$setOnInsert": {"name": data["name"], "workflow": to_json(data).decode()},
            "$max": {"generation": generation, "used_at": time.time()},
        }
        with suppress(DuplicateKeyError):  # Someone else stored it this very moment.
            await self.definitions.of(org).update({"_id": f"{org}/{digest}"}, change, upsert=True)
        return digest

    async def get(self, org: str, name: str, fields: Document | None = None) -> Document:
        document = await self.table.of(org).get({"name": name}, fields)
        if document is None:
            raise SabarError("not_found", f"There is no workflow '{name}'")
        return document

    async def using(self, org: str, kind: DependencyKind, name: str) -> list[Document]:
        """The workflows whose published version names this connection, workflow or table."""
        workflows, fields = self.table.of(org), {"org": 1, "name": 1, "published": 1}
        # What the first release published has no list of what it uses, and gets one here.
        unlisted = {"published": {"$exists": True}, "published.uses": None}
        for each in await workflows.find(unlisted, fields):
            if plan := await self.plan_if_loadable(each):
                same = {"_id": each["_id"], "published.definition": each["published"]["definition"]}
                await workflows.update_all(
                    same, {"$set": {"published.uses": dependencies_of(plan)}}
                )
        return await workflows.find({f"published.uses.{kind}": name}, fields, sort=[("name", 1)])

    async def plan_if_loadable(self, workflow: Document) -> Plan | None:
        """Its published plan, or None if a plug-in that it needs was removed or has changed."""
        try:
            return await self.plan(workflow["org"], workflow["published"]["definition"])
        except (SabarError, TooNew):
            return None

    async def plan(self, org: str, definition: str) -> Plan:
        """Load a stored definition. Raises `TooNew` if this replica lacks a block or setting."""
        return await self._plans.get((org, definition))

    async def at_route(self, org: str, route: str) -> Release:
        return await self.cache.get((org, "routes", route))

    async def chat_named(self, org: str, name: str) -> Release:
        release = await self.cache.get((org, "name", name))
        if not release.converses:
            raise SabarError("not_found", f"The workflow '{name}' has no chat_trigger")
        return release

    async def conversing(self, org: str, name: str | None = None) -> list[Document]:
        """The published workflows that hold conversations, or the one of this name."""
        query: Document = {"published.converses": True}
        if name is not None:
            query["name"] = name
        return await self.table.of(org).find(query, {"draft": 0}, sort=[("name", 1)])

    async def release(self, document: Document) -> Release:
        org, name, published = document["org"], document["name"], document.get("published")
        if published is None:
            raise SabarError("not_published", f"The workflow '{name}' is only a draft: publish it")
        plan = await self.plan(org, published["definition"])
        generation = document.get("generation", 0)
        version, paused = published["version"], "current" in document.get("pauses", ())
        return Release(org, name, version, published["definition"], plan, generation, paused)

    async def _load_published(self, key: tuple[str, str, str]) -> Release:
        org, field, value = key
        query = {field: value, "published": {"$exists": True}}
        document = await self.table.of(org).get(query, {"draft": 0})
        if document is None:
            raise SabarError("not_found", "No published workflow answers at this address")
        return await self.release(document)

    async def source(self, org: str, definition: str) -> str:
        """Give a stored definition, as JSON."""
        document = await self.definitions.of(org).get({"_id": f"{org}/{definition}"})
        if document is None:
            raise SabarError("not_found", f"The workflow definition {definition} is gone")
        return str(document["workflow"])

    async def _load_plan(self, key: tuple[str, str]) -> Plan:
        definition = from_json(await self.source(*key))
        return await computed(key[0], lambda: Plan.load(definition, self._catalog))
