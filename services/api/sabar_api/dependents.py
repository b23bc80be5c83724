"""The routes that say what deleting a workflow, a connection or a table would affect."""

from fastapi import Response

from sabar.contracts.base import Json
from sabar_api.deletion_impact import Dependents
from sabar_api.routing import Caller, api_router
from sabar_api.wiring import TheDependents

router = api_router("dependents")

WARNING_HEADER = "Sabar-Warning"
MAY_WARN: dict[int | str, dict[str, Json]] = {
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


@router.get("/workflows/{name}/dependents")
async def get_workflow_dependents(
    dependents: TheDependents, caller: Caller, name: str
) -> Dependents:
    """What deleting the workflow would affect."""
    return await dependents.of_workflow(caller.org, name)


@router.get("/connections/{name}/dependents")
async def get_connection_dependents(
    dependents: TheDependents, caller: Caller, name: str
) -> Dependents:
    """What deleting the connection would affect."""
    return await dependents.of_connection(caller.org, name)


@router.get("/tables/{name}/dependents")
async def get_table_dependents(dependents: TheDependents, caller: Caller, name: str) -> Dependents:
    """What deleting the table would affect."""
    return await dependents.of_table(caller.org, name)


def warn_of(response: Response, dependents: Dependents) -> None:
    """Put the warnings in a header, as a 204 has no body. Any valid name is safe there."""
    if dependents.warnings:
        response.headers[WARNING_HEADER] = ". ".join(dependents.warnings)
