"""Check each organisation's rules in turn. Any replica may, and a lease keeps them apart."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

import structlog

from sabar.contracts.alerts import Condition
from sabar.runtime.hosting.outages import is_outage
from sabar.runtime.storage.alerts import Alerts
from sabar.runtime.storage.alerts.checks import Check
from sabar.runtime.storage.alerts.incidents import Incident, Problem, ProblemKey
from sabar.runtime.storage.alerts.rules import StoredRule
from sabar_approval.alerts.due_work import serve_when_due
from sabar_approval.alerts.grouping import Grouping, unsettled_in
from sabar_approval.alerts.survey import Survey, Surveyor
from sabar_approval.alerts.watch import Watch

log = structlog.get_logger()

Finder = Callable[[Watch, Any], Awaitable[list[Problem]]]
"""Takes a condition's settings, and gives what is wrong now."""

_AT_ONCE = 4
_WITHOUT_RULES_SECONDS = 600
_BUSY_SHARE = 0.1
"""An organisation whose check is slow is checked less often."""


class AlertChecker:
    def __init__(
        self,
        alerts: Alerts,
        surveyor: Surveyor,
        finders: Mapping[Condition, Finder],
        on_notices: Callable[[], None],
        seconds: float,
    ) -> None:
        self._alerts = alerts
        self._surveyor = surveyor
        self._finders = finders
        self._on_notices = on_notices
        self._seconds = seconds
        self.due = asyncio.Event()

    async def run(self) -> None:
        lease = partial(self._alerts.checks.lease_due, 2 * self._seconds)
        await serve_when_due(self._due_in, lease, self._serve, self.due, _AT_ONCE)

    async def _due_in(self) -> float:
        return min(await self._alerts.checks.next_due() - time.time(), self._seconds)

    async def _serve(self, check: Check) -> None:
        try:
            began = time.monotonic()
            has_rules = await self.check(check, time.time())
            pause = max(self._seconds, (time.monotonic() - began) / _BUSY_SHARE)
            await self._alerts.checks.release(check, pause if has_rules else _WITHOUT_RULES_SECONDS)
        except Exception as error:
            if not is_outage(error):
                log.exception("alert rules are left for later", org=check.org)

    async def check(self, check: Check, now: float) -> bool:
        """Open, follow and end an organisation's incidents. False if it has no rule to check."""
        alerts, org = self._alerts, check.org
        number, incidents = await alerts.incidents.current(org)
        rules = [each for each in await alerts.rules.all(org) if each.rule.enabled]
        if not (rules or incidents):
            return False
        survey = await self._surveyor.survey(check, now, rules)
        unsettled, found = unsettled_in(incidents), []
        for stored in rules:
            if survey.has(stored.rule.workflow, stored.generation):
                found += await self._problems(survey, stored, unsettled)
        check.notes = survey.notes
        grouping = Grouping(org, now, {each.name: each.rule for each in rules}, survey.has)
        await self._store(incidents, grouping.advance(incidents, found), number)
        return bool(rules)

    async def _problems(
        self, survey: Survey, stored: StoredRule, unsettled: Mapping[ProblemKey, Problem]
    ) -> list[Problem]:
        found = []
        for condition in stored.rule.conditions():
            watch = Watch(survey, stored, condition, unsettled)
            try:
                found += await self._finders[condition](watch, getattr(stored.rule, condition))
            except Exception as error:
                if is_outage(error):
                    raise
                # One that cannot be measured must neither end nor silence the others.
                log.exception("an alert was not checked", org=survey.org, rule=stored.name)
                found += [each for each in watch.known() if each.well_since is None]
        return found

    async def _store(self, before: list[Incident], after: list[Incident], number: int) -> None:
        """Stop at the first write that another replica was ahead of. The next check goes on."""
        store = self._alerts.incidents
        for place, incident in enumerate(after):
            if place < len(before):
                added = incident.notices[len(before[place].notices) :]
                if incident != before[place] and not await store.change(incident, added):
                    return
            else:
                incident.number, added = number + place - len(before) + 1, incident.notices
                if not await store.open(incident):
                    return
                log.warning("an incident opened", org=incident.org, incident=incident.id)
            if added:
                self._on_notices()
