"""The values that workflows keep with the `store` block."""

from typing import Annotated

from fastapi import Query

from sabar.contracts.base import Json, Name, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.store import LONGEST_KEY, Key, Lifetime, StoredValue
from sabar.contracts.workflow import workflow_key
from sabar.runtime.storage.stored_values import ORGANISATION, Slot
from sabar.runtime.storage.workflows import Workflows
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, api_router
from sabar_api.wiring import TheAudit, TheStoredValues, TheWorkflows

router = api_router("store")

Whose = Annotated[str | None, Query(min_length=1, description="By default, the organisation's")]


class NewValue(UserInput):
    workflow: Name | None = None
    """By default, the value is the organisation's."""
    key: Key
    value: Json
    expires_in: Lifetime | None = None


@router.get("/store")
async def list_stored_values(
    values: TheStoredValues,
    workflows: TheWorkflows,
    caller: Caller,
    workflow: Whose = None,
    prefix: Annotated[str, Query(max_length=LONGEST_KEY, description="How the keys begin")] = "",
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[StoredValue]:
    owner = await _owner(workflows, caller.org, workflow)
    return await values.page(caller.org, owner, prefix, cursor, limit)


@router.get("/store/workflows")
async def list_workflows_with_values(
    values: TheStoredValues, workflows: TheWorkflows, caller: Caller
) -> Page[str]:
    """Name the workflows that hold a value."""
    owners = set(await values.owners(caller.org))
    found = await workflows.table.of(caller.org).find({}, {"name": 1, "generation": 1})
    names = {workflow_key(each["name"], each.get("generation", 0)): each["name"] for each in found}
    return Page(items=sorted(names[key] for key in owners & names.keys()))


@router.put("/store")
async def set_stored_value(
    audit: TheAudit, values: TheStoredValues, workflows: TheWorkflows, caller: Caller, new: NewValue
) -> StoredValue:
    slot = Slot(caller.org, await _owner(workflows, caller.org, new.workflow), new.key)
    async with audit.recording(
        caller.org, caller, "store.set", new.workflow or caller.org, {"key": new.key}
    ):
        return await values.put(slot, new.value, new.expires_in)


@router.delete("/store", status_code=204)
async def delete_stored_value(
    audit: TheAudit,
    values: TheStoredValues,
    workflows: TheWorkflows,
    caller: Caller,
    key: Annotated[Key, Query()],
    workflow: Whose = None,
) -> None:
    slot = Slot(caller.org, await _owner(workflows, caller.org, workflow), key)
    async with audit.recording(
        caller.org, caller, "store.deleted", workflow or caller.org, {"key": key}
    ):
        if not (await values.delete(slot, None))["deleted"]:
            raise SabarError("not_found", f"There is no stored value '{key}'")


async def _owner(workflows: Workflows, org: str, name: str | None) -> str:
    if name is None:
        return ORGANISATION
    return workflow_key(name, (await workflows.get(org, name, {"draft": 0})).get("generation", 0))
