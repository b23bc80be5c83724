"""Add documents to a workflow, for its `file_search` to read."""

import hashlib
from collections.abc import AsyncIterable, Callable
from dataclasses import dataclass

from sabar.contracts import subjects
from sabar.contracts.access import Principal
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.messages import Message
from sabar.contracts.values import FileRef
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.blobs import Blobs, IncomingFile
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.documents import PARSER_VERSION, Documents, current_upload
from sabar.runtime.storage.workflows import Workflows


@dataclass(frozen=True)
class DocumentFile:
    """A file whose content can be read more than once."""

    name: str
    content_type: str
    pieces: Callable[[], AsyncIterable[bytes]]


class DocumentUploads:
    """Store the files of documents, and ask for them to be indexed."""

    def __init__(
        self,
        documents: Documents,
        blobs: Blobs,
        workflows: Workflows,
        audit: Audit,
        bus: Bus,
        limits: Limits,
    ) -> None:
        self._documents = documents
        self._blobs = blobs
        self._workflows = workflows
        self._audit = audit
        self._bus = bus
        self._limits = limits

    async def upload(
        self, caller: Principal, workflow: str, file: DocumentFile, replaces: str | None
    ) -> str:
        """Add a document for a caller, and record that in the audit log."""
        async with self._audit.recording(
            caller.org, caller, "document.added", workflow, {"name": file.name}
        ) as entry:
            stored = await self.add(caller.org, workflow, file, replaces)
            entry.details = {"document": stored, "name": file.name}
        return stored

    async def copy_all(self, caller: Principal, original: str, name: str) -> None:
        """Give the workflow `name` its own copy of each document that `original` could read."""
        org, documents = caller.org, self._documents
        for workflow in (name, original):
            await self._workflows.get(org, workflow)
        for file_name in await documents.names(org, original):
            uploads = await documents.uploads(org, original, file_name)
            if not uploads or current_upload(uploads)["status"] == "failed":
                continue
            found = await self._blobs.open(org, current_upload(uploads)["file"], "file")
            file = DocumentFile(found.about.name, found.about.content_type, found.pieces)
            async with self._audit.recording(
                org, caller, "document.added", name, {"name": file.name}
            ) as entry:
                stored = await self.add(org, name, file, replaces=None)
                entry.details = {"document": stored, "name": file.name}
                entry.once = f"copied/{stored}"

    async def add(self, org: str, workflow: str, file: DocumentFile, replaces: str | None) -> str:
        """Store a file as a document and give its id. The same content is not stored twice."""
        documents, limits = self._documents, self._limits
        digest = await _digest_of(file)
        uploads = await documents.uploads(org, workflow, file.name)
        if uploads and _is_same(kept := current_upload(uploads), digest, file.content_type):
            failed = [each["file"] for each in uploads if each["status"] == "failed"]
            await documents.forget(org, failed)
            return str(kept["file"])
        live = _not_failed(uploads)
        if replaces is not None and live and live[0] != replaces:
            raise _name_taken(file)
        if len({*await documents.names(org, workflow), file.name}) - 1 >= limits.max_documents:
            raise limits.exceeded("max_documents", f"With '{file.name}', the workflow")
        incoming = IncomingFile(file.pieces(), file.name, file.content_type)
        put = await self._blobs.put_stream(org, "", "file", incoming)
        stored = put.file
        about = FileRef(file=stored, name=file.name, content_type=file.content_type, size=put.size)
        await documents.add(org, about, workflow, digest)
        if replaces is not None:
            # Another upload of that name may have passed the same check at the same time.
            now = _not_failed(await documents.uploads(org, workflow, file.name))
            if set(now) - {stored, *live}:
                await documents.forget(org, [stored])
                raise _name_taken(file)
        await self._bus.hint(subjects.INDEX_DUE, Message())
        await documents.keep_latest(org, workflow, file.name)
        return stored


async def _digest_of(file: DocumentFile) -> str:
    digest = hashlib.sha256()
    async for piece in file.pieces():
        digest.update(piece)
    return digest.hexdigest()


def _not_failed(uploads: list[Document]) -> list[str]:
    return [each["file"] for each in uploads if each["status"] != "failed"]


def _name_taken(file: DocumentFile) -> SabarError:
    return SabarError("already_exists", f"The workflow already has a document '{file.name}'")


def _is_same(record: Document, digest: str, content_type: str) -> bool:
    """Whether reading the upload would give what this record has or will have."""
    is_fresh = record["status"] == "indexing" or (
        record["status"] == "ready" and record.get("reader", 1) >= PARSER_VERSION
    )
    return is_fresh and (record["digest"], record["content_type"]) == (digest, content_type)
