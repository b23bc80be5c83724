"""Alert rules, and their incidents."""

from typing import Annotated, Literal

from fastapi import Query

from sabar.contracts.alerts import AlertCounts, AlertIncident, AlertRule, AlertRuleView, AlertTest
from sabar.contracts.base import Name
from sabar.contracts.pages import Page
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, api_router
from sabar_api.wiring import TheAlertRules, TheAlerts, TheAudit

router = api_router("alerts")

Revision = Annotated[
    int | None,
    Query(ge=0, le=10**15, description="Refuse unless this is its revision. 0 is for a new rule"),
]


@router.get("/alerts")
async def list_alert_rules(
    alerts: TheAlerts, rules: TheAlertRules, caller: Caller
) -> Page[AlertRuleView]:
    return Page(items=await rules.views(caller.org, await alerts.rules.all(caller.org)))


@router.get("/alerts/{name}")
async def get_alert_rule(
    alerts: TheAlerts, rules: TheAlertRules, caller: Caller, name: str
) -> AlertRuleView:
    return (await rules.views(caller.org, [await alerts.rules.get(caller.org, name)]))[0]


@router.put("/alerts/{name}")
async def set_alert_rule(
    audit: TheAudit,
    rules: TheAlertRules,
    caller: Caller,
    name: Name,
    rule: AlertRule,
    revision: Revision = None,
) -> AlertRuleView:
    """Add a rule, or replace it. An open incident goes on if the new rule still finds it."""
    details = rule.model_dump(mode="json", exclude_none=True)
    async with audit.recording(caller.org, caller, "alert.set", name, details):
        stored = await rules.set(caller.org, name, rule, revision)
    return (await rules.views(caller.org, [stored]))[0]


@router.delete("/alerts/{name}", status_code=204)
async def remove_alert_rule(
    audit: TheAudit, rules: TheAlertRules, caller: Caller, name: str
) -> None:
    """Its destinations hear nothing more. Its past incidents stay."""
    async with audit.recording(caller.org, caller, "alert.removed", name):
        await rules.remove(caller.org, name)


@router.post("/alerts/{name}/test")
async def test_alert_rule(
    audit: TheAudit, rules: TheAlertRules, caller: Caller, name: str
) -> AlertTest:
    """Send a test to each of its destinations, and answer how each went."""
    async with audit.recording(caller.org, caller, "alert.tested", name):
        return await rules.test(caller.org, name)


@router.get("/incidents")
async def list_incidents(
    alerts: TheAlerts,
    caller: Caller,
    status: Literal["open", "over"] | None = None,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[AlertIncident]:
    """The newest first. One that is over is kept for 90 days."""
    return await alerts.incidents.page(caller.org, status, cursor or None, limit)


@router.get("/incidents/counts")
async def count_incidents(alerts: TheAlerts, caller: Caller) -> AlertCounts:
    return AlertCounts(
        open_incidents=await alerts.incidents.count_open(caller.org),
        undelivered_rules=await alerts.rules.count_undelivered(caller.org),
    )


@router.get("/incidents/{incident_id}")
async def get_incident(alerts: TheAlerts, caller: Caller, incident_id: str) -> AlertIncident:
    return (await alerts.incidents.get(caller.org, incident_id)).view()
