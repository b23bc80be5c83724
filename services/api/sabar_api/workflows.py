"""The routes of workflows: drafts, publishing and versions."""

import time
from datetime import datetime
from typing import Annotated

from fastapi import Path, Query, Request, Response

from sabar.contracts.base import NAME_PATTERN, Contract, Json, Name, UserInput
from sabar.contracts.failures import Finding, SabarError
from sabar.contracts.pages import Page
from sabar.contracts.pauses import PauseStatus
from sabar.contracts.polls import PollStatus
from sabar.contracts.schedules import ScheduleStatus
from sabar.engine.definition import source
from sabar.engine.validation import Report
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.polls.timers import poll_statuses
from sabar.runtime.storage.schedule_progress import progress_in
from sabar.runtime.storage.schedule_states import statuses_in
from sabar_api.dependents import MAY_WARN, warn_of
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, api_router
from sabar_api.wiring import (
    TheAudit,
    TheDependents,
    TheDocumentUploads,
    TheDrafts,
    TheSettings,
    TheTriggerUrl,
    TheWorkflowPauses,
    TheWorkflows,
)
from sabar_api.workflow_pauses import NewPause, Resumption, WorkflowPauses

router = api_router("workflows")

_LAST_VERSION = 2**31
_Revision = Annotated[
    int | None,
    Query(
        ge=0,
        le=2**53,
        description="Refuse with 409 unless the draft is at this revision. 0 stands for no draft.",
    ),
]
_FILE_BODY = {
    "requestBody": {
        "required": True,
        "description": "A workflow file",
        "content": {
            "application/json": {"schema": {"type": "object"}},
            "application/yaml": {"schema": {"type": "string"}},
        },
    }
}


class WorkflowSummary(Contract):
    name: str
    revision: int
    """Counts the saves of the draft."""
    saved_at: datetime
    version: int | None
    """The published version."""
    changed: bool
    """Whether publishing the draft would make a new version, if only for a comment."""
    chat: bool
    """Whether the published version has a chat page."""
    urls: list[str]
    """The paths at which the published version answers."""
    trigger_url: str | None
    """What goes before those paths: empty for this API's own address, and null if unknown."""
    schedules: dict[str, datetime]
    """When each `schedule` node of the published version next fires."""
    schedule_status: dict[str, ScheduleStatus]
    """The last success and the queued and skipped times of each that has fired."""
    polls: dict[str, PollStatus]
    """When each poll trigger of the published version last ran, and why it fails."""
    paused: PauseStatus | None = None
    """Who paused it, when and why, and how many of its runs wait."""


class WorkflowDraft(WorkflowSummary):
    source: str
    """The draft, exactly as it was saved."""
    errors: list[Finding] | None = None
    warnings: list[Finding] | None = None


class CheckedWorkflow(WorkflowSummary):
    errors: list[Finding]
    warnings: list[Finding]


class VersionSummary(Contract):
    name: str
    version: int
    published_at: datetime


class Version(VersionSummary):
    source: str


class DocumentCopy(UserInput):
    original: Name
    """The workflow whose documents are copied."""


@router.get("/workflows")
async def list_workflows(
    pauses: TheWorkflowPauses,
    trigger_url: TheTriggerUrl,
    workflows: TheWorkflows,
    caller: Caller,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[WorkflowSummary]:
    found, following = await workflows.table.of(caller.org).page(
        {}, {"draft": 0}, by="name", after=cursor, limit=limit
    )
    items = [WorkflowSummary(**await _fields(pauses, trigger_url, each)) for each in found]
    return Page(items=items, next=following)


@router.get("/workflows/{name}")
async def get_workflow(
    drafts: TheDrafts,
    pauses: TheWorkflowPauses,
    trigger_url: TheTriggerUrl,
    caller: Caller,
    name: str,
    check: bool = False,
) -> WorkflowDraft:
    """Give the draft. With `check`, also its `errors` and `warnings` as they are now."""
    document = await drafts.get(caller.org, name)
    fields = await _fields(pauses, trigger_url, document)
    if check:
        try:
            report = await drafts.recheck(document)
            fields |= {"errors": report.errors, "warnings": report.warnings}
        except SabarError as error:
            # A limit was lowered since it was saved. It must still open, to be mended.
            fields |= {"errors": source.findings_of(error), "warnings": []}
    return WorkflowDraft(**fields, source=document["draft"])


@router.put("/workflows/{name}", openapi_extra=_FILE_BODY)
async def save_draft(
    drafts: TheDrafts,
    pauses: TheWorkflowPauses,
    settings: TheSettings,
    trigger_url: TheTriggerUrl,
    caller: Caller,
    name: Annotated[str, Path(pattern=NAME_PATTERN)],
    request: Request,
    revision: _Revision = None,
) -> CheckedWorkflow:
    """Save the draft, as JSON or YAML. One with `errors` is kept, but cannot be published."""
    text = source.decode(await request.body(), settings)
    return await _checked(pauses, trigger_url, *await drafts.save(caller.org, name, text, revision))


@router.delete("/workflows/{name}", status_code=204, responses=MAY_WARN)
async def delete_workflow(
    audit: TheAudit,
    dependents: TheDependents,
    drafts: TheDrafts,
    caller: Caller,
    name: str,
    response: Response,
    revision: _Revision = None,
) -> None:
    """Erase its draft, documents and memories, and stop its runs and evaluations."""
    warn_of(response, await dependents.of_workflow(caller.org, name))
    async with audit.recording(caller.org, caller, "workflow.deleted", name):
        await drafts.delete(caller.org, name, revision)


@router.post("/workflows/{name}/publish")
async def publish_workflow(
    audit: TheAudit,
    drafts: TheDrafts,
    pauses: TheWorkflowPauses,
    trigger_url: TheTriggerUrl,
    caller: Caller,
    name: str,
    revision: _Revision = None,
) -> CheckedWorkflow:
    """Publish the draft as the next version. A paused workflow stays paused."""
    async with audit.recording(caller.org, caller, "workflow.published", name) as entry:
        document, report = await drafts.publish(caller.org, name, revision)
        published = document.get("published", {})
        entry.details = {"version": published.get("version")}
        # Publishing what is already published changes nothing, so it adds no entry.
        entry.once = f"published/{name}/{published.get('at')}"
    return await _checked(pauses, trigger_url, document, report)


@router.post("/workflows/{name}/pause")
async def pause_workflow(
    pauses: TheWorkflowPauses,
    trigger_url: TheTriggerUrl,
    caller: Caller,
    name: str,
    new: NewPause = NewPause(),  # noqa: B008 (it is frozen)
) -> WorkflowSummary:
    """Go on accepting events, but start nothing. Once this has answered, no write begins.

    The child runs of its runs pause too, and tests of its draft do not. A repeat changes nothing.
    """
    document = await pauses.pause(caller, name, new)
    return WorkflowSummary(**await _fields(pauses, trigger_url, document))


@router.post("/workflows/{name}/resume")
async def resume_workflow(
    pauses: TheWorkflowPauses,
    trigger_url: TheTriggerUrl,
    caller: Caller,
    name: str,
    how: Resumption = Resumption(),  # noqa: B008 (it is frozen)
) -> WorkflowSummary:
    """Let its runs go on, in order of arrival. A workflow that is not paused is left as it is."""
    document = await pauses.resume(caller, name, how)
    return WorkflowSummary(**await _fields(pauses, trigger_url, document))


@router.post("/workflows/{name}/documents/copy", status_code=204)
async def copy_documents(
    document_uploads: TheDocumentUploads, caller: Caller, name: str, copy: DocumentCopy
) -> None:
    """Add another workflow's documents, as uploads would. A repeat adds only what is missing."""
    await document_uploads.copy_all(caller, copy.original, name)


@router.get("/workflows/{name}/versions")
async def list_versions(
    workflows: TheWorkflows,
    caller: Caller,
    name: str,
    cursor: Annotated[int | None, Query(ge=1, le=_LAST_VERSION)] = None,
    limit: Limit = PAGE_SIZE,
) -> Page[VersionSummary]:
    versions = workflows.versions.of(caller.org)
    found, following = await versions.page(
        {"name": name}, {"source": 0}, by="version", after=cursor, limit=limit, descending=True
    )
    return Page(items=[VersionSummary.model_validate(each) for each in found], next=following)


@router.get("/workflows/{name}/versions/{version}")
async def get_version(
    workflows: TheWorkflows,
    caller: Caller,
    name: str,
    version: Annotated[int, Path(ge=1, le=_LAST_VERSION)],
) -> Version:
    document = await workflows.versions.of(caller.org).get({"name": name, "version": version})
    if document is None:
        raise SabarError("not_found", f"The workflow '{name}' has no version {version}")
    return Version.model_validate(document)


def _is_changed(document: Document) -> bool:
    if not (published := document.get("published")):
        return True
    if document.get("digest") not in (None, published["definition"]):
        return True
    # What an earlier release saved or published has no digest of its text.
    texts = {document.get("source_digest"), published.get("source_digest")}
    return len(texts - {None}) > 1


async def _fields(
    pauses: WorkflowPauses, trigger_url: str | None, document: Document
) -> dict[str, Json]:
    routes = (route.partition("/") for route in document.get("routes", ()))
    published = document.get("published", {})
    return {
        "name": document["name"],
        "revision": document["revision"],
        "saved_at": document["saved_at"],
        "version": published.get("version"),
        "changed": _is_changed(document),
        "chat": published.get("chat_page", published.get("converses", False)),
        "urls": [f"/{kind}/{document['org']}/{path}" for kind, _, path in routes],
        "trigger_url": trigger_url,
        "schedules": {node: each.next_at for node, each in progress_in(document).items()},
        "schedule_status": statuses_in(document),
        "polls": poll_statuses(document, time.time()),
        "paused": await pauses.status_of(document),
    }


async def _checked(
    pauses: WorkflowPauses, trigger_url: str | None, document: Document, report: Report
) -> CheckedWorkflow:
    fields = await _fields(pauses, trigger_url, document)
    return CheckedWorkflow(**fields, errors=report.errors, warnings=report.warnings)
