"""Keeping the runs of a deleted workflow apart from the workflow that has its name next."""

from sabar.contracts.access import Principal
from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.platform import Platform


async def generation_of_run(platform: Platform, org: str, run: str) -> int:
    return await platform.summaries.generations.of_run(org, run)


async def refuse_if_deleted(platform: Platform, org: str, workflow: str, run: str) -> None:
    """For a retry or a fork, which would write for a workflow that someone has deleted."""
    current = await platform.tombstones.generation(org, workflow)
    if current and await generation_of_run(platform, org, run) < current:
        message = f"This run cannot go on: its workflow, '{workflow}', has been deleted"
        raise SabarError("conflict", message)


async def first_generation_seen(platform: Platform, caller: Principal, workflow: str | None) -> int:
    """A key that is limited to a workflow sees no run of an earlier one of that name."""
    if caller.workflows is None or not workflow:
        return 0
    found = await platform.workflows.table.of(caller.org).get({"name": workflow}, {"generation": 1})
    return int((found or {}).get("generation", 0))
