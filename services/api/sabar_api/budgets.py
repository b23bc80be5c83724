"""Budgets, with what has been spent under them."""

from typing import Annotated

from fastapi import Query

from sabar.contracts.access import Principal
from sabar.contracts.budgets import Budget, BudgetChange, BudgetView, Period
from sabar.contracts.pages import Page
from sabar.runtime.hosting.caches import Caches
from sabar.runtime.storage.audit import Audit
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
    await budgets.set(caller.org, budget)
    return await _record_change(audit, caches, caller, budget)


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
    return await _record_change(audit, caches, caller, await budgets.change(caller.org, change))


async def _record_change(audit: Audit, caches: Caches, caller: Principal, budget: Budget) -> Budget:
    subject = budget.workflow or caller.org
    await audit.record(caller.org, caller, "budget.set", subject, budget.model_dump())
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
    await budgets.remove(caller.org, period, workflow)
    details = {"period": period, "workflow": workflow}
    subject = workflow or caller.org
    await audit.record(caller.org, caller, "budget.removed", subject, details)
    await caches.announce_change()
