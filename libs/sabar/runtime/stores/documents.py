"""The files that are indexed for search, a workflow's documents among them.

A file has one record. While the record has a `due` time, a tool executor has work to do on it:
indexing it, or sweeping up after its removal.
"""

import time
from collections.abc import Sequence
from contextlib import suppress

from sabar.contracts.documents import WorkflowDocument
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.values import FileRef
from sabar.runtime.database import Database, Document
from sabar.runtime.stores.blobs import Blobs

_SWEEP_SECONDS = 900
"""Longer than a worker can go on writing for a file that it does not know is removed."""


def described(record: Document) -> WorkflowDocument:
    return WorkflowDocument.model_validate(record | {"id": record["file"]})


class Documents:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._blobs = blobs
        self.records = database.table("documents")
        self.parts = database.table("document_parts")
        """Passages, a few dozen to a part, with the index of their words."""
        self.vectors = database.table("document_vectors")
        """A part's embeddings by one model."""

    async def prepare(self) -> None:
        await self.records.everyone.create_index(["org", "workflow", "name"])
        await self.records.everyone.create_index(["org", "file"])
        await self.records.everyone.create_index("due", sparse=True)
        await self.parts.everyone.create_index(["org", "file", "number"])
        await self.vectors.everyone.create_index(["org", "file", "space"])

    async def add(self, org: str, file: FileRef, workflow: str = "", digest: str = "") -> None:
        """Asks for the file to be indexed, unless it already has a record."""
        now = time.time()
        record = file.model_dump() | {"_id": f"{org}/{file.file}", "status": "indexing"}
        # A run is waiting for a file that is no workflow's, so that one goes first.
        owned = {"workflow": workflow, "digest": digest, "due": now} if workflow else {"due": 0}
        await self.records.of(org).insert(record | owned | {"uploaded_at": now})

    async def get(self, org: str, workflow: str, file: str) -> WorkflowDocument:
        if record := await self.records.of(org).get({"workflow": workflow, "file": file}):
            return described(record)
        raise SabarError("not_found", f"The workflow '{workflow}' has no document '{file}'")

    async def page(
        self, org: str, workflow: str, cursor: str | None, limit: int
    ) -> Page[WorkflowDocument]:
        found, following = await self.records.of(org).page(
            {"workflow": workflow}, None, by="name", after=cursor, limit=limit
        )
        return Page(items=[described(each) for each in found], next=following)

    async def keep_latest(self, org: str, workflow: str, name: str) -> None:
        found = await self.records.of(org).find(
            {"workflow": workflow, "name": name}, sort=[("uploaded_at", -1), ("file", -1)]
        )
        await self.forget(org, [each["file"] for each in found[1:]])

    async def forget_workflow(self, org: str, workflow: str) -> None:
        found = await self.records.of(org).find({"workflow": workflow}, {"file": 1})
        await self.forget(org, [each["file"] for each in found])

    async def forget(self, org: str, files: Sequence[str]) -> None:
        """Deletes stored files, indexed or not, with all that was derived from them.

        Each leaves a marker that holds only its id. If this is cut short, or a worker was still
        indexing the file, the marker has the deletion done again.
        """
        about = ("workflow", "name", "content_type", "size", "digest", "error", "holder")
        for file in files:
            marker = {"file": file, "status": "removed", "due": time.time() + _SWEEP_SECONDS}
            change = {"$set": marker, "$unset": dict.fromkeys(about, "")}
            await self.records.of(org).update({"_id": f"{org}/{file}"}, change, upsert=True)
            await self.purge(org, file)

    async def purge(self, org: str, file: str) -> None:
        await self.parts.of(org).delete({"file": file})
        await self.vectors.of(org).delete({"file": file})
        with suppress(SabarError):  # It is gone already, or not this organisation's.
            await self._blobs.delete((await self._blobs.describe(org, file)).file)
