"""Budgets, with what has been spent under them."""

from typing import Annotated

from fastapi import Query

from sabar.contracts.budgets import Budget, BudgetView, Period
from sabar.contracts.pages import Page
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
