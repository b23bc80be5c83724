"""Budgets, with what has been spent under them."""

from typing import Annotated

from fastapi import Query

from sabar.contracts.budgets import Budget, BudgetChange, BudgetView, Period
from sabar.contracts.pages import Page
from sabar_api.routing import Caller, Owner, api_router
from sabar_api.wiring import TheAudit, TheBudgets, TheCaches, TheWorkflows

router = api_router("budgets")


@router.get("/budgets")
async def list_budgets(budgets: TheBudgets, caller: Caller) -> Page[BudgetView]:
    return Page(items=await budgets.views(caller.org))


@router.put("/budgets")
async def set_budget(
    audit: TheAudit,
    budgets: TheBudgets,
    caches: TheCaches,
    workflows: TheWorkflows,
    caller: Owner,
    budget: Budget,
) -> Budget:
    """Add the budget of this period and workflow, or replace it. What was spent stays counted."""
    if budget.workflow:
        await workflows.get(caller.org, budget.workflow)
    subject = budget.workflow or caller.org
    async with audit.recording(caller.org, caller, "budget.set", subject, budget.model_dump()):
        await budgets.set(caller.org, budget)
    await caches.announce_change()
    return budget


@router.patch("/budgets")
async def change_budget(
    audit: TheAudit,
    budgets: TheBudgets,
    caches: TheCaches,
    workflows: TheWorkflows,
    caller: Owner,
    change: BudgetChange,
) -> Budget:
    """Set the limits that are given, and keep the other. Adds the budget if there is none."""
    if change.workflow:
        await workflows.get(caller.org, change.workflow)
    subject, asked = change.workflow or caller.org, change.model_dump(exclude_unset=True)
    async with audit.recording(caller.org, caller, "budget.set", subject, asked) as entry:
        budget = await budgets.change(caller.org, change)
        entry.details = budget.model_dump()
    await caches.announce_change()
    return budget


@router.delete("/budgets", status_code=204)
async def remove_budget(
    audit: TheAudit,
    budgets: TheBudgets,
    caches: TheCaches,
    caller: Owner,
    period: Period,
    workflow: Annotated[
        str | None, Query(min_length=1, description="By default, the organisation's")
    ] = None,
) -> None:
    subject = workflow or caller.org
    details = {"period": period, "workflow": workflow}
    async with audit.recording(caller.org, caller, "budget.removed", subject, details):
        await budgets.remove(caller.org, period, workflow)
    await caches.announce_change()
