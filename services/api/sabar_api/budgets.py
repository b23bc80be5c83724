"""Budgets, with what has been spent under them."""

from typing import Annotated

from fastapi import Query

from sabar.contracts.access import Principal
from sabar.contracts.budgets import Budget, BudgetChange, BudgetView, Period
from sabar.contracts.pages import Page
from sabar.runtime.hosting.platform import Platform
from sabar_api.drafts import Drafts
from sabar_api.routing import Caller, Owner, ThePlatform, api_router

router = api_router("budgets")


@router.get("/budgets")
async def list_budgets(platform: ThePlatform, caller: Caller) -> Page[BudgetView]:
    return Page(items=await platform.budgets.views(caller.org))


@router.put("/budgets")
async def set_budget(platform: ThePlatform, caller: Owner, budget: Budget) -> Budget:
    """Add the budget of this period and workflow, or replace it. What was spent stays counted."""
    if budget.workflow:
        await Drafts(platform).get(caller.org, budget.workflow)
    await platform.budgets.set(caller.org, budget)
    return await _announce(platform, caller, budget)


@router.patch("/budgets")
async def change_budget(platform: ThePlatform, caller: Owner, change: BudgetChange) -> Budget:
    """Set the limits that are given, and keep the other. Adds the budget if there is none."""
    if change.workflow:
        await Drafts(platform).get(caller.org, change.workflow)
    return await _announce(platform, caller, await platform.budgets.change(caller.org, change))


async def _announce(platform: Platform, caller: Principal, budget: Budget) -> Budget:
    subject = budget.workflow or caller.org
    await platform.audit.record(caller.org, caller, "budget.set", subject, budget.model_dump())
    await platform.announce_change()
    return budget


@router.delete("/budgets", status_code=204)
async def remove_budget(
    platform: ThePlatform,
    caller: Owner,
    period: Period,
    workflow: Annotated[
        str | None, Query(min_length=1, description="By default, the organisation's")
    ] = None,
) -> None:
    await platform.budgets.remove(caller.org, period, workflow)
    details = {"period": period, "workflow": workflow}
    subject = workflow or caller.org
    await platform.audit.record(caller.org, caller, "budget.removed", subject, details)
    await platform.announce_change()
