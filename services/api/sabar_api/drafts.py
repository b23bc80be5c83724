"""Drafts, and publishing them as immutable numbered versions."""

import asyncio
import time
from contextlib import suppress

from pymongo.errors import DuplicateKeyError

from sabar.contracts.failures import InvalidWorkflow, SabarError
from sabar.engine import source
from sabar.engine.plan import Plan
from sabar.engine.validation import Report, validate
from sabar.runtime.database import Document
from sabar.runtime.platform import Platform
from sabar.runtime.schedules import on_publishing
from sabar.runtime.stores.workflows import Release, digest_of


class Drafts:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._workflows = platform.workflows.table
        self.versions = platform.database.table("versions")

    async def prepare(self) -> None:
        await self.versions.everyone.create_index(["org", "name", "version"])

    async def get(self, org: str, name: str) -> Document:
        document = await self._workflows.of(org).get({"name": name})
        if document is None:
            raise SabarError("not_found", f"There is no workflow '{name}'")
        return document

    async def check(self, org: str, text: str) -> Report:
        limits, catalog = self._platform.settings, self._platform.catalog
        connections = await self._platform.connections.providers(org)
        # A large file takes seconds, which the runs that share this process must not wait for.
        return await asyncio.to_thread(
            lambda: validate(source.read(text, limits), catalog, limits, connections)
        )

    async def save(
        self, org: str, name: str, text: str, revision: int | None = None
    ) -> tuple[Document, Report]:
        """A draft may have errors, so that unfinished work is kept. It must only be readable."""
        report = await self.check(org, text)
        if report.source.data.get("name", name) != name:
            report.errors.clear()
            report.error(("name",), f"differs from the name that it is saved under, '{name}'")
            raise InvalidWorkflow(report.errors)
        draft = {"draft": text, "digest": digest_of(report.source.data), "saved_at": time.time()}
        change = {"$set": {"name": name, **draft}, "$inc": {"revision": 1}}
        query: Document = {"_id": f"{org}/{name}"}
        if revision is not None:
            query["revision"] = revision
        document = None
        while document is None:
            # Of two first saves at once, one loses the insert and then updates.
            with suppress(DuplicateKeyError):
                document = await self._workflows.of(org).update(query, change, upsert=not revision)
            if document is None and revision is not None:
                raise _overtaken(name, revision)
        return document, report

    async def frozen(self, document: Document) -> tuple[Release, Report]:
        """The draft as it is now, stored so that a run can keep to it."""
        org = document["org"]
        report = await self.check(org, document["draft"])
        plan = report.valid_plan()
        definition = await self._platform.workflows.define(org, report.source.data)
        return Release(org, document["name"], None, definition, plan), report

    async def publish(
        self, org: str, name: str, revision: int | None = None
    ) -> tuple[Document, Report]:
        """Publishing what is already published makes no new version."""
        document = await self.get(org, name)
        if revision not in (None, document["revision"]):
            raise _overtaken(name, revision)
        release, report = await self.frozen(document)
        if document.get("published", {}).get("definition") == release.definition:
            return document, report
        version, added = await self._version_of(release, document["draft"])
        now = time.time()
        served = {
            "published": {
                "version": version,
                "definition": release.definition,
                "at": now,
                "converses": release.converses,
            },
            "routes": list(_routes(release.plan)),
            "schedules": on_publishing(document, release.plan, int(now)),
        }
        try:
            # Of two publishers at once, the higher version is served.
            await self._workflows.of(org).update(
                {"name": name, "published.version": {"$not": {"$gt": version}}}, {"$set": served}
            )
        except DuplicateKeyError:
            if added:
                await self.versions.of(org).delete({"name": name, "version": version})
            raise await self._route_taken(release, report) from None
        await self._platform.announce_change()
        return await self.get(org, name), report

    async def delete(self, org: str, name: str) -> None:
        """Its documents go. Its versions and runs stay, and runs in flight finish."""
        await self.get(org, name)
        await self._platform.documents.forget_workflow(org, name)
        await self._workflows.of(org).delete({"name": name})
        await self._platform.announce_change()

    async def _version_of(self, release: Release, text: str) -> tuple[int, bool]:
        """The version's number, and whether this call added it."""
        versions, name = self.versions.of(release.org), release.name
        while True:
            last = await versions.find(
                {"name": name}, {"source": 0}, sort=[("version", -1)], limit=1
            )
            # Another publisher of the same draft got here first, or was cut off after this.
            if last and last[0]["definition"] == release.definition:
                return last[0]["version"], False
            version: int = last[0]["version"] + 1 if last else 1
            document = {
                "_id": f"{release.org}/{name}/{version}",
                "name": name,
                "version": version,
                "definition": release.definition,
                "source": text,
                "published_at": time.time(),
            }
            if await versions.insert(document):
                return version, True

    async def _route_taken(self, release: Release, report: Report) -> SabarError:
        for route, node_id in _routes(release.plan).items():
            query = {"routes": route, "name": {"$ne": release.name}}
            if other := await self._workflows.of(release.org).get(query, {"name": 1}):
                report.error(
                    ("nodes", node_id), f"'{other['name']}' already answers at this address"
                )
                return InvalidWorkflow(report.errors)
        return SabarError("conflict", "Another workflow was published meanwhile. Try again")


def _overtaken(name: str, revision: int | None) -> SabarError:
    what = f"was changed or deleted since revision {revision}" if revision else "already exists"
    return SabarError("conflict", f"The workflow '{name}' {what}")


def _routes(plan: Plan) -> dict[str, str]:
    return {route: id_ for id_, trigger in plan.triggers.items() if (route := trigger.route())}
