"""The documents that a workflow's `file_search` reads."""

import asyncio
import hashlib
import time
from typing import Annotated

from fastapi import Query, Request

from sabar.contracts import subjects
from sabar.contracts.access import Principal
from sabar.contracts.documents import WorkflowDocument
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import Message
from sabar.contracts.pages import Page
from sabar.contracts.values import FileRef
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.storage.blobs import File
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.documents import READER, current
from sabar_api.drafts import Drafts
from sabar_api.files import UPLOAD_BODY, uploaded
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, KeyedRoute, Limit, ThePlatform, api_router

router = api_router("documents", KeyedRoute)

_WAIT_SECONDS = 30
_POLL_SECONDS = 0.1

Wait = Annotated[bool, Query(description=f"Wait up to {_WAIT_SECONDS} s for it to be indexed")]
Replaces = Annotated[
    str | None,
    Query(description="The id of the only document that it may replace, or empty for none"),
]


@router.post("/workflows/{name}/documents", status_code=201, openapi_extra=UPLOAD_BODY)
async def upload_document(
    platform: ThePlatform,
    caller: Caller,
    request: Request,
    name: str,
    file_name: Annotated[str, Query(description="By default, the name in the form")] = "",
    wait: Wait = False,
    replaces: Replaces = None,
) -> WorkflowDocument:
    """Store the part `file` of a form, or else the whole body.

    It replaces the document of that name once it has been read, and not if it cannot be.
    """
    await Drafts(platform).get(caller.org, name)
    file = await uploaded(request, platform.settings, file_name, needs="?file_name=")
    stored = await _add(platform, caller.org, name, file, replaces)
    details = {"document": stored, "name": file.name}
    await platform.audit.record(caller.org, caller, "document.added", name, details)
    return await _read(platform, caller.org, name, stored, wait)


@router.get("/workflows/{name}/documents")
async def list_documents(
    platform: ThePlatform,
    caller: Caller,
    name: str,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[WorkflowDocument]:
    await Drafts(platform).get(caller.org, name)
    return await platform.documents.page(caller.org, name, cursor, limit)


@router.get("/workflows/{name}/documents/{document_id}")
async def get_document(
    platform: ThePlatform, caller: Caller, name: str, document_id: str, wait: Wait = False
) -> WorkflowDocument:
    return await _read(platform, caller.org, name, document_id, wait)


@router.delete("/workflows/{name}/documents/{document_id}", status_code=204)
async def delete_document(
    platform: ThePlatform, caller: Caller, name: str, document_id: str
) -> None:
    """Delete its file, its passages and their embeddings."""
    document = await platform.documents.get(caller.org, name, document_id)
    await platform.documents.remove(caller.org, name, document)
    details = {"document": document.id, "name": document.name}
    await platform.audit.record(caller.org, caller, "document.removed", name, details)


async def copy_all(platform: Platform, caller: Principal, original: str, name: str) -> None:
    """Give the workflow `name` its own copy of each document that `original` could read."""
    org, documents = caller.org, platform.documents
    for workflow in (name, original):
        await Drafts(platform).get(org, workflow)
    for file_name in await documents.names(org, original):
        uploads = await documents.uploads(org, original, file_name)
        if not uploads or current(uploads)["status"] == "failed":
            continue
        file = await platform.blobs.get(org, current(uploads)["file"], "file")
        stored = await _add(platform, org, name, file, replaces=None)
        details = {"document": stored, "name": file.name}
        await platform.audit.record(
            org, caller, "document.added", name, details, once=f"copied/{stored}"
        )


async def _add(
    platform: Platform, org: str, workflow: str, file: File, replaces: str | None
) -> str:
    documents, limits = platform.documents, platform.settings
    digest = (await asyncio.to_thread(hashlib.sha256, file.content)).hexdigest()
    uploads = await documents.uploads(org, workflow, file.name)
    if uploads and _is_same(kept := current(uploads), digest, file.content_type):
        failed = [each["file"] for each in uploads if each["status"] == "failed"]
        await documents.forget(org, failed)
        return str(kept["file"])
    live = _live(uploads)
    if replaces is not None and live and live[0] != replaces:
        raise _taken(file)
    if len({*await documents.names(org, workflow), file.name}) - 1 >= limits.max_documents:
        raise limits.exceeded("max_documents", f"With '{file.name}', the workflow")
    stored = await platform.blobs.put(org, "", "file", file)
    about = FileRef(
        file=stored, name=file.name, content_type=file.content_type, size=len(file.content)
    )
    await documents.add(org, about, workflow, digest)
    if replaces is not None:
        # Another upload of that name may have passed the same check at the same time.
        now = _live(await documents.uploads(org, workflow, file.name))
        if set(now) - {stored, *live}:
            await documents.forget(org, [stored])
            raise _taken(file)
    await platform.bus.hint(subjects.INDEX_DUE, Message())
    await documents.keep_latest(org, workflow, file.name)
    return stored


def _live(uploads: list[Document]) -> list[str]:
    return [each["file"] for each in uploads if each["status"] != "failed"]


def _taken(file: File) -> SabarError:
    return SabarError("already_exists", f"The workflow already has a document '{file.name}'")


def _is_same(record: Document, digest: str, content_type: str) -> bool:
    """Whether reading the upload would give what this record has or will have."""
    is_fresh = record["status"] == "indexing" or (
        record["status"] == "ready" and record.get("reader", 1) >= READER
    )
    return is_fresh and (record["digest"], record["content_type"]) == (digest, content_type)


async def _read(
    platform: Platform, org: str, workflow: str, file: str, wait: bool
) -> WorkflowDocument:
    deadline = time.monotonic() + (_WAIT_SECONDS if wait else 0)
    while True:
        document = await platform.documents.get(org, workflow, file)
        done = document.status != "indexing" or platform.closing.is_set()
        if done or time.monotonic() >= deadline:
            return document
        await asyncio.sleep(_POLL_SECONDS)
