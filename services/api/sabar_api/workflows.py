"""Workflows: drafts, publishing and versions."""

from datetime import datetime
from typing import Annotated

from fastapi import Path, Query, Request, Response

from sabar.contracts.base import NAME_PATTERN, Contract, Json, Name, UserInput
from sabar.contracts.failures import Finding, SabarError
from sabar.contracts.pages import Page
from sabar.contracts.schedules import ScheduleStatus
from sabar.engine.definition import source
from sabar.engine.validation import Report
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.schedule_progress import progress_in
from sabar.runtime.storage.schedule_states import statuses_in
from sabar_api.dependents import WARNS, get_workflow_dependents, warn_of
from sabar_api.documents import copy_all
from sabar_api.drafts import Drafts
from sabar_api.organisation_checks import check_organisation_fit
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, ThePlatform, api_router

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
    """Whether the published version holds conversations."""
    urls: list[str]
    """The paths at which the published version answers."""
    trigger_url: str | None
    """What goes before those paths: empty for this API's own address, and null if unknown."""
    schedules: dict[str, datetime]
    """When each `schedule` node of the published version next fires."""
    schedule_status: dict[str, ScheduleStatus]
    """The last success and the queued and skipped times of each that has fired."""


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
    platform: ThePlatform, caller: Caller, cursor: Cursor = None, limit: Limit = PAGE_SIZE
) -> Page[WorkflowSummary]:
    found, following = await platform.workflows.table.of(caller.org).page(
        {}, {"draft": 0}, by="name", after=cursor, limit=limit
    )
    return Page(
        items=[WorkflowSummary(**_fields(platform, each)) for each in found], next=following
    )


@router.get("/workflows/{name}")
async def get_workflow(
    platform: ThePlatform, caller: Caller, name: str, check: bool = False
) -> WorkflowDraft:
    """With `check`, also its `errors` and `warnings`, as they are now."""
    drafts = Drafts(platform)
    document = await drafts.get(caller.org, name)
    fields = _fields(platform, document)
    if check:
        try:
            report = await drafts.check(caller.org, document["draft"])
            await check_organisation_fit(platform, document, report)
            fields |= {"errors": report.errors, "warnings": report.warnings}
        except SabarError as error:
            # A limit was lowered since it was saved. It must still open, to be mended.
            fields |= {"errors": source.findings_of(error), "warnings": []}
    return WorkflowDraft(**fields, source=document["draft"])


@router.put("/workflows/{name}", openapi_extra=_FILE_BODY)
async def save_draft(
    platform: ThePlatform,
    caller: Caller,
    name: Annotated[str, Path(pattern=NAME_PATTERN)],
    request: Request,
    revision: _Revision = None,
) -> CheckedWorkflow:
    """Save the draft, as JSON or YAML. One with `errors` is kept, but cannot be published."""
    text = source.decode(await request.body(), platform.settings)
    return _checked(platform, *await Drafts(platform).save(caller.org, name, text, revision))


@router.delete("/workflows/{name}", status_code=204, responses=WARNS)
async def delete_workflow(
    platform: ThePlatform, caller: Caller, name: str, response: Response, revision: _Revision = None
) -> None:
    """Erase its draft, documents and memories, and stop its runs and evaluations."""
    warn_of(response, await get_workflow_dependents(platform, caller, name))
    await Drafts(platform).delete(caller.org, name, revision)
    await platform.audit.record(caller.org, caller, "workflow.deleted", name)


@router.post("/workflows/{name}/publish")
async def publish_workflow(
    platform: ThePlatform, caller: Caller, name: str, revision: _Revision = None
) -> CheckedWorkflow:
    document, report = await Drafts(platform).publish(caller.org, name, revision)
    checked = _checked(platform, document, report)
    # Publishing what is already published changes nothing, so it adds no entry.
    once = f"published/{name}/{document.get('published', {}).get('at')}"
    details = {"version": checked.version}
    await platform.audit.record(caller.org, caller, "workflow.published", name, details, once=once)
    return checked


@router.post("/workflows/{name}/documents/copy", status_code=204)
async def copy_documents(
    platform: ThePlatform, caller: Caller, name: str, copy: DocumentCopy
) -> None:
    """Add another workflow's documents, as uploads would. A repeat adds only what is missing."""
    await copy_all(platform, caller, copy.original, name)


@router.get("/workflows/{name}/versions")
async def list_versions(
    platform: ThePlatform,
    caller: Caller,
    name: str,
    cursor: Annotated[int | None, Query(ge=1, le=_LAST_VERSION)] = None,
    limit: Limit = PAGE_SIZE,
) -> Page[VersionSummary]:
    versions = Drafts(platform).versions.of(caller.org)
    found, following = await versions.page(
        {"name": name}, {"source": 0}, by="version", after=cursor, limit=limit, descending=True
    )
    return Page(items=[VersionSummary.model_validate(each) for each in found], next=following)


@router.get("/workflows/{name}/versions/{version}")
async def get_version(
    platform: ThePlatform,
    caller: Caller,
    name: str,
    version: Annotated[int, Path(ge=1, le=_LAST_VERSION)],
) -> Version:
    document = (
        await Drafts(platform).versions.of(caller.org).get({"name": name, "version": version})
    )
    if document is None:
        raise SabarError("not_found", f"The workflow '{name}' has no version {version}")
    return Version.model_validate(document)


def _trigger_url(platform: Platform) -> str | None:
    if url := platform.settings.trigger_url:
        return str(url).rstrip("/")
    return "" if "trigger" in platform.services else None


def _is_changed(document: Document) -> bool:
    if not (published := document.get("published")):
        return True
    if document.get("digest") not in (None, published["definition"]):
        return True
    # What an earlier release saved or published has no digest of its text.
    texts = {document.get("source_digest"), published.get("source_digest")}
    return len(texts - {None}) > 1


def _fields(platform: Platform, document: Document) -> dict[str, Json]:
    routes = (route.partition("/") for route in document.get("routes", ()))
    published = document.get("published", {})
    return {
        "name": document["name"],
        "revision": document["revision"],
        "saved_at": document["saved_at"],
        "version": published.get("version"),
        "changed": _is_changed(document),
        "chat": published.get("converses", False),
        "urls": [f"/{kind}/{document['org']}/{path}" for kind, _, path in routes],
        "trigger_url": _trigger_url(platform),
        "schedules": {node: each.next_at for node, each in progress_in(document).items()},
        "schedule_status": statuses_in(document),
    }


def _checked(platform: Platform, document: Document, report: Report) -> CheckedWorkflow:
    return CheckedWorkflow(
        **_fields(platform, document), errors=report.errors, warnings=report.warnings
    )
