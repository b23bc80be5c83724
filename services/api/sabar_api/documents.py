"""The documents that a workflow's `file_search` reads."""

import asyncio
import time
from typing import Annotated

from fastapi import Query, Request

from sabar.contracts.documents import WorkflowDocument
from sabar.contracts.pages import Page
from sabar.runtime.hosting.shutdown import Shutdown
from sabar.runtime.storage.documents import Documents
from sabar_api.document_uploads import DocumentFile
from sabar_api.files import UPLOAD_BODY, read_upload
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, KeyedRoute, Limit, api_router, intake_of
from sabar_api.wiring import (
    TheAudit,
    TheDocuments,
    TheDocumentUploads,
    TheSettings,
    TheShutdown,
    TheWorkflows,
)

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
    document_uploads: TheDocumentUploads,
    documents: TheDocuments,
    settings: TheSettings,
    shutdown: TheShutdown,
    workflows: TheWorkflows,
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
    await workflows.get(caller.org, name)
    file = await read_upload(request, settings, file_name, needs="?file_name=")
    document = DocumentFile(file.name, file.content_type, file.content.pieces)
    stored = await document_uploads.upload(caller, name, document, replaces)
    intake_of(request).close()
    return await _get_document(documents, shutdown, caller.org, name, stored, wait)


@router.get("/workflows/{name}/documents")
async def list_documents(
    documents: TheDocuments,
    workflows: TheWorkflows,
    caller: Caller,
    name: str,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[WorkflowDocument]:
    await workflows.get(caller.org, name)
    return await documents.page(caller.org, name, cursor, limit)


@router.get("/workflows/{name}/documents/{document_id}")
async def get_document(
    documents: TheDocuments,
    shutdown: TheShutdown,
    caller: Caller,
    name: str,
    document_id: str,
    wait: Wait = False,
) -> WorkflowDocument:
    return await _get_document(documents, shutdown, caller.org, name, document_id, wait)


@router.delete("/workflows/{name}/documents/{document_id}", status_code=204)
async def delete_document(
    audit: TheAudit, documents: TheDocuments, caller: Caller, name: str, document_id: str
) -> None:
    """Delete its file, its passages and their embeddings."""
    document = await documents.get(caller.org, name, document_id)
    details = {"document": document.id, "name": document.name}
    async with audit.recording(caller.org, caller, "document.removed", name, details):
        await documents.remove(caller.org, name, document)


async def _get_document(
    documents: Documents, shutdown: Shutdown, org: str, workflow: str, file: str, wait: bool
) -> WorkflowDocument:
    deadline = time.monotonic() + (_WAIT_SECONDS if wait else 0)
    while True:
        document = await documents.get(org, workflow, file)
        done = document.status != "indexing" or shutdown.begun.is_set()
        if done or time.monotonic() >= deadline:
            return document
        await asyncio.sleep(_POLL_SECONDS)
