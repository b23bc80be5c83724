"""Warnings about how a workflow fits the rest of its organisation."""

import asyncio

from sabar.blocks.run_failed import RunFailed
from sabar.engine.definition.dependencies import dependencies_of, table_triggers
from sabar.engine.definition.plan import Plan
from sabar.engine.validation import Report
from sabar.engine.validation.called_workflows import check_callers, check_targets
from sabar.engine.validation.tables import check_columns
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.keys import Keys
from sabar.runtime.storage.polls.cursors import PollCursors
from sabar.runtime.storage.polls.sources import poll_sources
from sabar.runtime.storage.tables import Tables
from sabar.runtime.storage.tombstones import Tombstones
from sabar.runtime.storage.workflows import Release, Workflows


class OrganisationChecks:
    """Check a draft against the workflows, tables, keys and polls of its organisation."""

    def __init__(
        self,
        workflows: Workflows,
        tables: Tables,
        tombstones: Tombstones,
        keys: Keys,
        cursors: PollCursors,
    ) -> None:
        self._workflows = workflows
        self._tables = tables
        self._tombstones = tombstones
        self._keys = keys
        self._cursors = cursors

    async def add_warnings(self, workflow: Document, report: Report) -> None:
        """Add warnings to the report on a workflow's draft. A draft with errors gets none."""
        if (plan := report.plan) is None:
            return
        org, name, workflows = workflow["org"], workflow["name"], self._workflows
        if called := dependencies_of(plan)["workflows"]:
            targets = await self._targets(org, called)
            await asyncio.to_thread(check_targets, report, plan, targets)
        users = await workflows.using(org, "workflows", name)
        loaded = {each["name"]: await workflows.plan_if_loadable(each) for each in users}
        if callers := {caller: each for caller, each in loaded.items() if each and caller != name}:
            await asyncio.to_thread(check_callers, report, plan, callers)
        await self._check_tables(org, plan, report)
        await self._check_watched(org, plan, report)
        draft = Release(org, name, None, "", plan, workflow.get("generation", 0))
        await self._check_poll_sources(draft, report)
        if workflow.get("generation") and "published" not in workflow:
            await self._check_inherited_keys(org, name, report)

    async def _targets(self, org: str, called: list[str]) -> dict[str, Plan | str]:
        table = self._workflows.table.of(org)
        targets: dict[str, Plan | str] = {}
        for each in await table.find({"name": {"$in": called}}, {"draft": 0}):
            if "published" not in each:
                targets[each["name"]] = "is not published"
            else:
                plan = await self._workflows.plan_if_loadable(each)
                targets[each["name"]] = plan or "uses a block that is not installed here"
        if len(targets) < len(called):
            # The other names, to suggest the one that was meant.
            targets = dict.fromkeys(await table.distinct("name", {}), "") | targets
        return targets

    async def _check_tables(self, org: str, plan: Plan, report: Report) -> None:
        if not (named := dependencies_of(plan)["tables"]):
            return
        tables = await self._tables.columns_of(org, named)
        check_columns(report, plan, tables)
        for node, trigger in table_triggers(plan).items():
            if trigger.table not in tables:
                message = f"there is no table '{trigger.table}', so an evaluation must name another"
                report.warn(("nodes", node, "table"), message)

    async def _check_watched(self, org: str, plan: Plan, report: Report) -> None:
        for node, trigger in plan.triggers.items():
            if isinstance(trigger, RunFailed) and trigger.workflows:
                named = {"name": {"$in": list(trigger.workflows)}}
                known = await self._workflows.table.of(org).distinct("name", named)
                for name in sorted(set(trigger.workflows) - set(known)):
                    report.warn(("nodes", node, "workflows"), f"there is no workflow '{name}'")

    async def _check_poll_sources(self, draft: Release, report: Report) -> None:
        try:
            sources = poll_sources(draft.plan)
        except Exception:  # A plug-in's fault must not lose a draft. Its polls will report it.
            return
        for node in (
            await self._cursors.restarting(draft.org, draft.key, sources) if sources else ()
        ):
            report.warn(
                ("nodes", node),
                "polls another source than before, so the items that are there at its first poll "
                "will start no run. If a server has only moved, keep the earlier connection and "
                "change its address",
            )

    async def _check_inherited_keys(self, org: str, name: str, report: Report) -> None:
        tombstone = await self._tombstones.get(org, name)
        deleted_at = tombstone["deleted_at"] if tombstone else 0
        if count := await self._keys.count_limited_to(org, name, made_before=deleted_at):
            keys = "1 API key" if count == 1 else f"{count:,} API keys"
            message = f"{keys} made for a deleted workflow of this name can run this one too"
            report.warn(("name",), f"{message}; an owner can revoke keys")
