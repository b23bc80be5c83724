"""What deleting a workflow, a connection or a table would affect."""

import time

from fastapi import Response

from sabar.contracts.base import Contract, Json
from sabar.engine.definition.dependencies import DependencyKind
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.tombstones import since_generation
from sabar_api.routing import Caller, ThePlatform, api_router

router = api_router("dependents")

WARNING_HEADER = "Sabar-Warning"
WARNS: dict[int | str, dict[str, Json]] = {
    204: {
        "headers": {
            WARNING_HEADER: {
                "description": "What the deletion affects, if anything",
                "schema": {"type": "string"},
            }
        }
    }
}
"""The `responses` of a route that deletes something which others may depend on."""

_MOST_NAMED = 10
_CONSEQUENCES: dict[DependencyKind, str] = {
    "workflows": "Published workflows call it, and those calls will fail",
    "connections": "Published workflows use it, and will fail",
    "tables": "Published workflows name it for their evaluations, which will not start",
}


class Dependents(Contract):
    workflows: list[str]
    """The published workflows that use it."""
    unfinished_runs: int = 0
    """Of a workflow: its runs that would be stopped."""
    running_evaluations: int = 0
    keys: int = 0
    """Of a workflow: the API keys that are limited to it. They would reach the next of its name."""
    notices: bool = False
    """Of a connection: the organisation's notices of approval requests go through it."""
    warnings: list[str] = []  # noqa: RUF012 (pydantic copies it)
    """The same, in English sentences."""


@router.get("/workflows/{name}/dependents")
async def get_workflow_dependents(platform: ThePlatform, caller: Caller, name: str) -> Dependents:
    """What deleting the workflow would affect."""
    org = caller.org
    generation = (await platform.workflows.get(org, name)).get("generation", 0)
    own = {"workflow": name} | since_generation(generation)
    return _described(
        "workflows",
        Dependents(
            workflows=[
                each for each in await _users(platform, org, "workflows", name) if each != name
            ],
            unfinished_runs=await platform.summaries.generations.count_unfinished(
                org, name, generation
            ),
            running_evaluations=await platform.evaluations.table.of(org).count(
                own | {"status": "running"}
            ),
            keys=await count_keys(platform, org, name),
        ),
    )


@router.get("/connections/{name}/dependents")
async def get_connection_dependents(platform: ThePlatform, caller: Caller, name: str) -> Dependents:
    """What deleting the connection would affect."""
    await platform.connections.get(caller.org, name)
    workflows = await _users(platform, caller.org, "connections", name)
    notices = any(
        each.connection == name for each in await platform.approvals.recipients(caller.org)
    )
    return _described("connections", Dependents(workflows=workflows, notices=notices))


@router.get("/tables/{name}/dependents")
async def get_table_dependents(platform: ThePlatform, caller: Caller, name: str) -> Dependents:
    """What deleting the table would affect."""
    await platform.tables.get(caller.org, name)
    workflows = await _users(platform, caller.org, "tables", name)
    return _described("tables", Dependents(workflows=workflows))


def warn_of(response: Response, dependents: Dependents) -> None:
    """Put the warnings in a header, as a 204 has no body. Any valid name is safe there."""
    if dependents.warnings:
        response.headers[WARNING_HEADER] = ". ".join(dependents.warnings)


async def count_keys(platform: Platform, org: str, name: str, more: Document | None = None) -> int:
    """Count the valid API keys that are limited to workflows, this one among them."""
    valid = {"revoked_at": None, "expires_at": {"$not": {"$lte": time.time()}}}
    return (
        await platform.database.table("keys")
        .of(org)
        .count({"workflows": name} | valid | (more or {}))
    )


async def _users(platform: Platform, org: str, kind: DependencyKind, name: str) -> list[str]:
    return [each["name"] for each in await platform.workflows.using(org, kind, name)]


def _described(kind: DependencyKind, found: Dependents) -> Dependents:
    names = ", ".join(found.workflows[:_MOST_NAMED])
    if (others := len(found.workflows) - _MOST_NAMED) > 0:
        names += f" and {others:,} more"
    runs, evaluations = found.unfinished_runs, found.running_evaluations
    notices = "The organisation's notices of approval requests go through it, and will fail"
    sentences = {
        f"{_CONSEQUENCES[kind]}: {names}": found.workflows,
        f"Unfinished runs that will be stopped: {runs:,}": runs,
        f"Evaluations that will be cancelled: {evaluations:,}": evaluations,
        f"API keys that will also reach the next workflow of this name: {found.keys:,}": found.keys,
        notices: found.notices,
    }
    warnings = [text for text, holds in sentences.items() if holds]
    return found.model_copy(update={"warnings": warnings})
