"""Erase the versions and definitions of deleted workflows, once nothing needs them."""

from pydantic_core import from_json

from sabar.runtime.storage.evaluations import Evaluations
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.tombstones import before_generation
from sabar.runtime.storage.workflows import Workflows

_BATCH = 100
_ANY_GENERATION = 2**31


class DefinitionEraser:
    """Erase the stored definitions that no workflow, run or evaluation refers to any more."""

    def __init__(
        self, workflows: Workflows, summaries: Summaries, evaluations: Evaluations
    ) -> None:
        self._workflows = workflows
        self._summaries = summaries
        self._evaluations = evaluations

    async def erase_expired(self, org: str, before: float, after: str) -> str | None:
        """Look at one batch of definitions. Gives the cursor of the next."""
        definitions = self._workflows.definitions.of(org)
        # A range of ids, since the collection has no index by organisation.
        query = {"_id": {"$gt": after or f"{org}/", "$lt": f"{org}/~"}}
        found = await definitions.find(query, {"name": 1}, sort=[("_id", 1)], limit=_BATCH)
        for each in found:
            # The first release stored the name only inside the definition.
            if "name" not in each and (whole := await definitions.get({"_id": each["_id"]})):
                each["name"] = from_json(whole["workflow"])["name"]
                await definitions.update_all({"_id": each["_id"]}, {"$set": {"name": each["name"]}})
        for name in {each["name"] for each in found if "name" in each}:
            ids = [each["_id"] for each in found if each.get("name") == name]
            await self._erase_unused(org, name, ids, before)
        return str(found[-1]["_id"]) if len(found) == _BATCH else None

    async def _erase_unused(self, org: str, name: str, ids: list[str], before: float) -> None:
        workflows = self._workflows
        definitions, versions = workflows.definitions.of(org), workflows.versions.of(org)
        live = await workflows.table.of(org).get({"name": name}, {"generation": 1})
        needed = live.get("generation", 0) if live else _ANY_GENERATION
        # The times also spare what a workflow that is being made this very moment stores.
        old = {"$not": {"$gte": before}}
        stale_versions = {"name": name, "published_at": old, "deleted_at": old}
        stale = {"_id": {"$in": ids}, "used_at": old}
        if not (
            await versions.get(stale_versions | before_generation(needed), {"_id": 1})
            or await definitions.get(stale | before_generation(needed), {"_id": 1})
        ):
            return
        needed = await self._summaries.generations.oldest_with_run(org, name, needed)
        await versions.delete(stale_versions | before_generation(needed))
        kept = await versions.distinct("definition", {"name": name})
        kept += await self._evaluations.table.of(org).distinct("definition", {"workflow": name})
        unused = {"_id": {"$in": list(set(ids) - {f"{org}/{digest}" for digest in kept})}}
        await definitions.delete(stale | unused | before_generation(needed))
