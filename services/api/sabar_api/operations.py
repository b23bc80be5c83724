"""Routes for a described API: its operations, its description, and the vendors' presets."""

from typing import Annotated

from fastapi import Query

from sabar.contracts.apis import Changes, OperationSpec, SkippedOperation
from sabar.contracts.base import Contract, Json
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.tools import Effect
from sabar.integrations.openapi.presets import PRESETS, Preset
from sabar.runtime.apis.addresses import base_address
from sabar.runtime.apis.targets import Target
from sabar.runtime.storage.api_descriptions import StoredDescription
from sabar_api.routing import PAGE_SIZE, Caller, Limit, api_router
from sabar_api.wiring import TheAudit, TheCaches, TheDescribedApis, TheOperationChecks

router = api_router("connections")


class OperationView(Contract):
    name: str
    """Its `operationId` as it is written, or else its method and path."""
    method: str
    path: str
    summary: str
    description: str
    effect: Effect
    deprecated: bool
    parameters: dict[str, Json]
    """A JSON Schema of its arguments, with no `$ref`."""


class OperationPage(Page[OperationView]):
    total: int


class DescriptionView(Contract):
    title: str
    version: str
    format: str
    document: str
    read_at: float
    address: str
    """What the operations' paths are added to."""
    operations: int
    skipped: tuple[SkippedOperation, ...]
    """The first 100 of the operations that cannot be used."""
    skipped_count: int
    warnings: tuple[str, ...]


class RefreshedDescription(Changes, DescriptionView):
    """Each list of changes holds at most 500 names."""


@router.get("/connection-presets")
async def list_connection_presets(_: Caller) -> Page[Preset]:
    """The fields of a connection to each of some well-known APIs, in one page."""
    return Page(items=list(PRESETS))


@router.get("/connections/{name}/operations")
async def list_operations(
    apis: TheDescribedApis,
    caller: Caller,
    name: str,
    q: Annotated[str, Query(max_length=300, description="Words that each must hold")] = "",
    effect: Effect | None = None,
    names: Annotated[
        list[str] | None, Query(alias="name", max_length=500, description="Only these operations")
    ] = None,
    cursor: Annotated[int, Query(ge=0, description="The `next` of the previous page")] = 0,
    limit: Limit = PAGE_SIZE,
) -> OperationPage:
    """By name, or with `q` the best match first. `parameters` is shortened."""
    target, stored = await apis.open(caller.org, name)
    found = await apis.operations.search(target, stored, q, effect)
    if names is not None:
        chosen = set(found)
        found = [each for each in dict.fromkeys(names) if each in chosen]
    end = cursor + limit
    page = await apis.operations.outlines(target, stored, found[cursor:end])
    return OperationPage(
        items=[_view(*each) for each in page],
        next=str(end) if end < len(found) else None,
        total=len(found),
    )


@router.get("/connections/{name}/operation")
async def get_operation(
    apis: TheDescribedApis,
    caller: Caller,
    name: str,
    operation: Annotated[str, Query(alias="name", max_length=300)] = "",
) -> OperationView:
    """One operation, with the schema that its arguments are checked against."""
    target, stored = await apis.open(caller.org, name)
    for found in (await apis.operations.named(target, stored, [operation])).values():
        return _view(found.spec, found.full_schema)
    raise SabarError("not_found", await apis.operations.unknown(target, stored, operation))


@router.get("/connections/{name}/description")
async def get_description(apis: TheDescribedApis, caller: Caller, name: str) -> DescriptionView:
    """What is stored of the connection's description. It is read now if it never was."""
    return DescriptionView(**_described(*await apis.open(caller.org, name)))


@router.post("/connections/{name}/description/refresh")
async def refresh_description(
    apis: TheDescribedApis,
    checks: TheOperationChecks,
    audit: TheAudit,
    caches: TheCaches,
    caller: Caller,
    name: str,
) -> RefreshedDescription:
    """Read the description again. Published workflows use it at once. A failure changes nothing."""
    async with audit.recording(caller.org, caller, "connection.refreshed", name) as entry:
        changes = await apis.refresh(caller.org, name)
        entry.details = {key: len(names) for key, names in changes}
    await caches.announce_change()
    fields = _described(*await apis.open(caller.org, name))
    fields["warnings"] += tuple(await checks.broken_workflows(caller.org, name, changes.now_writes))
    return RefreshedDescription(**fields, **dict(changes))


def _view(spec: OperationSpec, parameters: dict[str, Json]) -> OperationView:
    return OperationView(
        name=spec.name,
        method=spec.method,
        path=spec.path,
        summary=spec.summary,
        description=spec.description or spec.summary,
        effect=spec.effect,
        deprecated=spec.deprecated,
        parameters=parameters,
    )


def _described(target: Target, stored: StoredDescription) -> dict[str, Json]:
    address = base_address(target.base_url, target.base_path, stored.description)
    own = {"document": stored.document, "read_at": stored.read_at, "address": address}
    return dict(stored.description) | own
