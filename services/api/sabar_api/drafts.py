"""Drafts, and publishing them as immutable numbered versions."""

import asyncio
import time

from pymongo.errors import DuplicateKeyError

from sabar.blocks.base import Catalog
from sabar.blocks.run_failed import RunFailed
from sabar.blocks.triggers.chat import ChatPageTrigger
from sabar.contracts.failures import InvalidWorkflow, SabarError
from sabar.contracts.limits import Limits
from sabar.engine.definition import source
from sabar.engine.definition.dependencies import dependencies_of
from sabar.engine.definition.plan import Plan
from sabar.engine.validation import Report, validate
from sabar.engine.validation.personal_connections import check_personal_connections
from sabar.runtime.hosting.caches import Caches
from sabar.runtime.hosting.heavy_work import in_thread
from sabar.runtime.runs.erasure.workflows import WorkflowDeleter
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.database import Document, stamped
from sabar.runtime.storage.first_release import FirstRelease
from sabar.runtime.storage.memory_names import names_on_publishing
from sabar.runtime.storage.polls.timers import new_poll_timers
from sabar.runtime.storage.schedule_progress import on_publishing
from sabar.runtime.storage.tombstones import Tombstones, before_generation, since_generation
from sabar.runtime.storage.workflows import Release, Workflows, digest_of
from sabar_api.operation_checks import OperationChecks
from sabar_api.organisation_checks import OrganisationChecks


class WorkflowDrafts:
    """Check, save, publish and delete the drafts of workflows."""

    def __init__(
        self,
        workflows: Workflows,
        tombstones: Tombstones,
        connections: Connections,
        organisation_checks: OrganisationChecks,
        operation_checks: OperationChecks,
        deleter: WorkflowDeleter,
        caches: Caches,
        catalog: Catalog,
        limits: Limits,
        first_release: FirstRelease | None = None,
    ) -> None:
        self._first_release = first_release
        self._workflows = workflows
        self._tombstones = tombstones
        self._connections = connections
        self._organisation_checks = organisation_checks
        self._operation_checks = operation_checks
        self._deleter = deleter
        self._caches = caches
        self._catalog = catalog
        self._limits = limits

    async def get(self, org: str, name: str) -> Document:
        return await self._workflows.get(org, name)

    async def recheck(self, document: Document) -> Report:
        """Check a stored draft again, against its organisation as that is now."""
        report = await self.check(document["org"], document["draft"])
        await self._organisation_checks.add_warnings(document, report)
        return report

    async def check(self, org: str, text: str, *, may_read: bool = False) -> Report:
        """Validate a draft. With `may_read`, the API descriptions that it needs are fetched."""
        limits, catalog = self._limits, self._catalog
        connections = await self._connections.providers(org)
        # A large file takes seconds, which the runs that share this process must not wait for.
        report = await in_thread(
            org, lambda: validate(source.read(text, limits), catalog, limits, connections)
        )
        await self._operation_checks.check(org, report, may_read=may_read)
        used = dependencies_of(report.plan)["connections"] if report.plan else []
        if report.plan and used and (per_user := await self._connections.per_user_names(org, used)):
            await asyncio.to_thread(check_personal_connections, report, report.plan, per_user)
        return report

    async def save(
        self, org: str, name: str, text: str, revision: int | None = None
    ) -> tuple[Document, Report]:
        """Store a draft. It must be readable but may have errors, so unfinished work is kept."""
        report = await self.check(org, text)
        if report.source.data.get("name", name) != name:
            report.errors.clear()
            report.error(("name",), f"differs from the name that it is saved under, '{name}'")
            raise InvalidWorkflow(report.errors)
        draft = {
            "draft": text,
            "digest": digest_of(report.source.data),
            "source_digest": digest_of(text),
            "saved_at": time.time(),
        }
        document = await self._with_source_digest(await self._store(org, name, draft, revision))
        await self._organisation_checks.add_warnings(document, report)
        return document, report

    async def _with_source_digest(self, document: Document) -> Document:
        """Add the digest of the published text, which earlier releases did not store."""
        published = document.get("published")
        if not published or "source_digest" in published:
            return document
        org, name, number = document["org"], document["name"], published["version"]
        version = await self._workflows.versions.of(org).get({"name": name, "version": number})
        digest = digest_of(version["source"]) if version else None
        await self._workflows.table.of(org).update(
            {"name": name, "published.version": number},
            {"$set": {"published.source_digest": digest}},
        )
        return document | {"published": published | {"source_digest": digest}}

    async def _store(self, org: str, name: str, draft: Document, revision: int | None) -> Document:
        workflows, id_ = self._workflows.table.of(org), f"{org}/{name}"
        change = {"$set": draft, "$inc": {"revision": 1}}
        expected = {} if revision is None else {"revision": revision}
        while True:
            # A workflow that has a tombstone is deleted, even if a crash has left its document.
            living = since_generation(await self._tombstones.generation(org, name))
            if document := await workflows.update({"_id": id_} | living | expected, change):
                return document
            if revision or (revision == 0 and await workflows.count({"_id": id_} | living)):
                raise _revision_conflict(name, revision)
            numbers = await self._deleter.free_name(org, name)
            document = {"_id": id_, "name": name} | numbers | draft
            # Of two first saves at once, one loses the insert and then updates.
            if await workflows.insert(document):
                return stamped(org, document)

    async def freeze(self, document: Document) -> tuple[Release, Report]:
        """Store the draft as it is now, as a definition that a run can keep to."""
        org, generation = document["org"], document.get("generation", 0)
        report = await self.check(org, document["draft"], may_read=True)
        plan = report.valid_plan()
        is_upgrading = self._first_release and self._first_release.may_be_running
        if is_upgrading and any(bound.tags for bound in plan.nodes.values()):
            # Its replicas would fail every run of the workflow.
            raise SabarError(
                "conflict",
                "Tags cannot be used until the upgrade from the first release is over "
                "(SABAR_UPGRADE_WAIT_SECONDS). Try again then",
            )
        if is_upgrading and any(isinstance(each, RunFailed) for each in plan.triggers.values()):
            # Its replicas would report no failure, and would fail the reports of others.
            raise SabarError(
                "conflict",
                "`run_failed` cannot be used until the upgrade from the first release is over "
                "(SABAR_UPGRADE_WAIT_SECONDS). Try again then",
            )
        definition = await self._workflows.define(org, report.source.data, generation)
        return Release(org, document["name"], None, definition, plan, generation), report

    async def publish(
        self, org: str, name: str, revision: int | None = None
    ) -> tuple[Document, Report]:
        """Publish the draft as a new version, unless it is the same, comments included."""
        document = await self._with_source_digest(await self.get(org, name))
        if revision not in (None, document["revision"]):
            raise _revision_conflict(name, revision)
        release, report = await self.freeze(document)
        await self._organisation_checks.add_warnings(document, report)
        text = {"definition": release.definition, "source_digest": digest_of(document["draft"])}
        if text.items() <= document.get("published", {}).items():
            return document, report
        version, added = await self._version_of(release, document["draft"])
        memories = await names_on_publishing(self._workflows, document, release.plan, report)
        now = time.time()
        served = {
            "published": {
                "version": version,
                **text,
                "at": now,
                "converses": release.converses,
                "chat_page": any(
                    isinstance(each, ChatPageTrigger) for each in release.plan.triggers.values()
                ),
                "failure_triggers": [
                    node
                    for node, each in release.plan.triggers.items()
                    if isinstance(each, RunFailed)
                ],
                "memories": memories,
                "uses": dependencies_of(release.plan),
                "polls": new_poll_timers(release.plan, now),
            },
            "routes": list(_routes(release.plan)),
            "schedules": on_publishing(document, release.plan, int(now)),
        }
        same = {"name": name} | before_generation(release.generation + 1)
        try:
            # Of two publishers at once, the higher version is served.
            await self._workflows.table.of(org).update(
                same | {"published.version": {"$not": {"$gt": version}}}, {"$set": served}
            )
        except DuplicateKeyError:
            if added:
                await self._workflows.versions.of(org).delete({"name": name, "version": version})
            raise await self._route_taken(release, report) from None
        await self._caches.announce_change()
        document = await self.get(org, name)
        if document.get("generation", 0) != release.generation:
            raise SabarError(
                "conflict", f"The workflow '{name}' was deleted and made again meanwhile"
            )
        return document, report

    async def delete(self, org: str, name: str, revision: int | None = None) -> None:
        """Delete a workflow with its documents and memories. Its versions and ended runs stay."""
        document = await self.get(org, name)
        if revision not in (None, document["revision"]):
            raise _revision_conflict(name, revision)
        await self._deleter.delete(document)

    async def _version_of(self, release: Release, text: str) -> tuple[int, bool]:
        """Find or add the version with this text. Gives its number, and whether it was added."""
        versions, name = self._workflows.versions.of(release.org), release.name
        while True:
            last = await versions.find({"name": name}, sort=[("version", -1)], limit=1)
            # Another publisher of the same draft got here first, or was cut off after this.
            own = last and last[0].get("generation", 0) == release.generation
            if own and (last[0]["definition"], last[0]["source"]) == (release.definition, text):
                return last[0]["version"], False
            version: int = last[0]["version"] + 1 if last else 1
            document = {
                "_id": f"{release.org}/{name}/{version}",
                "name": name,
                "version": version,
                "definition": release.definition,
                "generation": release.generation,
                "source": text,
                "published_at": time.time(),
            }
            if await versions.insert(document):
                return version, True

    async def _route_taken(self, release: Release, report: Report) -> SabarError:
        for route, node_id in _routes(release.plan).items():
            query = {"routes": route, "name": {"$ne": release.name}}
            if other := await self._workflows.table.of(release.org).get(query, {"name": 1}):
                report.error(
                    ("nodes", node_id), f"'{other['name']}' already answers at this address"
                )
                return InvalidWorkflow(report.errors)
        return SabarError("conflict", "Another workflow was published meanwhile. Try again")


def _revision_conflict(name: str, revision: int | None) -> SabarError:
    what = f"was changed or deleted since revision {revision}" if revision else "already exists"
    return SabarError("conflict", f"The workflow '{name}' {what}")


def _routes(plan: Plan) -> dict[str, str]:
    return {route: id_ for id_, trigger in plan.triggers.items() if (route := trigger.route())}
