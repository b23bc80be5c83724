"""The names that a workflow's memories are stored under, which outlast the names of their nodes."""

from contextlib import suppress

from sabar.contracts.conversations import HistorySource
from sabar.contracts.failures import SabarError, TooNew
from sabar.contracts.messages import Origin
from sabar.engine.definition.memory_renames import MemoryRenames, succession
from sabar.engine.definition.plan import Plan
from sabar.engine.validation.report import Report
from sabar.runtime.storage.cache import Cache
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.workflows import Workflows


async def names_on_publishing(
    workflows: Workflows, document: Document, plan: Plan, report: Report
) -> list[list[str]]:
    """Give `published.memories` for a new version, and warn of a rename that is unclear."""
    after = await _succession(workflows, document, plan)
    for node, removed in after.unclear.items():
        names = " or ".join(f"'{each}'" for each in removed)
        report.warn(
            ("nodes", node),
            f"it starts empty, without the history of {names}. To keep a history, publish the "
            "former version again, then rename the memory and change nothing else",
        )
    return [[node, name] for node, name in after.names.items()]


async def stored_name(workflows: Workflows, org: str, workflow: str, node: str) -> str:
    """Give the name under which a published memory node's turns are stored."""
    return _names_in(await _published(workflows, org, workflow)).get(node, node)


class MemoryNames:
    """Find a memory's stored name for any version or draft, by matching the published one."""

    def __init__(self, workflows: Workflows) -> None:
        self._workflows = workflows
        self._cache = Cache(self._load)

    async def resolved(self, org: str, origin: Origin, recall: HistorySource) -> HistorySource:
        """Copy a recall, with `stored_as` if the node's turns are not under its own name."""
        if (node := recall.memory) is None:
            return recall
        name = (await self._cache.get((org, origin.workflow, origin.definition))).get(node, node)
        return recall if name == node else recall.model_copy(update={"stored_as": name})

    async def _load(self, key: tuple[str, str, str]) -> dict[str, str]:
        org, workflow, definition = key
        document = await _published(self._workflows, org, workflow)
        if document.get("published", {}).get("definition") == definition:
            return _names_in(document)
        plan = await self._workflows.plan(org, definition)
        return (await _succession(self._workflows, document, plan)).names


async def _published(workflows: Workflows, org: str, workflow: str) -> Document:
    return await workflows.table.of(org).get({"name": workflow}, {"org": 1, "published": 1}) or {}


def _names_in(document: Document) -> dict[str, str]:
    return dict(document.get("published", {}).get("memories", ()))


async def _succession(workflows: Workflows, document: Document, plan: Plan) -> MemoryRenames:
    old = None
    if published := document.get("published"):
        # A version that needs an uninstalled plug-in must not stop the one that replaces it.
        with suppress(SabarError, TooNew):
            old = await workflows.plan(document["org"], published["definition"])
    return succession(old, _names_in(document), plan)
