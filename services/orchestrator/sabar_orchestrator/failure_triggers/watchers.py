"""Find an organisation's published `run_failed` triggers."""

from dataclasses import dataclass

from pydantic_core import from_json

from sabar.blocks.base import Catalog
from sabar.blocks.run_failed import RunFailed
from sabar.contracts.failures import TooNew
from sabar.engine.definition.plan import Plan
from sabar.runtime.storage.cache import Cache
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.workflows import Release, Workflows


@dataclass(frozen=True)
class Watcher:
    release: Release
    node: str
    trigger: RunFailed


class FailureWatchers:
    def __init__(self, workflows: Workflows, catalog: Catalog) -> None:
        self._workflows = workflows
        self._catalog = catalog
        self.cache = Cache(self._load)

    async def of(self, org: str) -> list[Watcher]:
        return await self.cache.get(org)

    async def _load(self, org: str) -> list[Watcher]:
        query = {"published.failure_triggers": {"$gt": ""}}
        found = await self._workflows.table.of(org).find(query, {"draft": 0})
        return [
            Watcher(release, node, trigger)
            for release in [await self._release(each) for each in found]
            for node, trigger in release.plan.triggers.items()
            if isinstance(trigger, RunFailed)
        ]

    async def _release(self, workflow: Document) -> Release:
        try:
            return await self._workflows.release(workflow)
        except TooNew:
            # Its run waits for a replica with the missing block, and the failed one need not.
            org, published = workflow["org"], workflow["published"]
            whole = from_json(await self._workflows.source(org, published["definition"]))
            nodes = {n: whole["nodes"][n] | {"next": {}} for n in published["failure_triggers"]}
            return Release(
                org,
                workflow["name"],
                published["version"],
                published["definition"],
                Plan.load(whole | {"nodes": nodes}, self._catalog),
                workflow.get("generation", 0),
            )
