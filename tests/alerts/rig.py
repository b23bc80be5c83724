"""Checks of alert rules on made-up runs, at times that the test chooses."""

import secrets
import time

from sabar.contracts.alerts import AlertRule
from sabar.runtime.storage.alerts.checks import Check, Notes
from sabar.runtime.storage.database import stamped
from sabar.runtime.storage.summaries.ids import order_at
from sabar_approval.wiring import build_alerts


def summary(org, workflow, status, at, took=1, **fields):
    """A run that ended at this time or, if it is queued, came then."""
    created = at if status == "queued" else at - took
    document = {
        "_id": f"run_{secrets.token_hex(16)}",
        "order": order_at(created) + secrets.token_hex(9),
        "workflow": workflow,
        "version": 1,
        "status": status,
        "trace_id": secrets.token_hex(16),
        "created_at": created,
        "ended_at": None if status == "queued" else at,
        "error": {"code": "timeout", "node": "send"} if status == "failed" else None,
    }
    return stamped(org, document | fields)


class Rig:
    """An organisation of its own, whose clock moves only in `check`."""

    def __init__(self, platform):
        self.platform, self.alerts, self.now = platform, platform.alerts, time.time()
        self.org = f"org-{secrets.token_hex(4)}"
        self.checker, self.sender = build_alerts(platform)
        self.lease = Check(org=self.org, check_at=0, notes=Notes())

    def table(self, name):
        return self.platform.database.table(name).latest(self.org)

    async def workflow(self, name, connections=(), **fields):
        published = {"version": 1, "uses": {"connections": list(connections)}}
        await self.table("workflows").insert({"name": name, "published": published, **fields})

    async def rule(self, name="ops", to="hook", **rule):
        rule = AlertRule.model_validate({"notify": {"connection": to}} | rule)
        await self.alerts.rules.set(self.org, name, rule, 0)
        await self.alerts.checks.ask(self.org)

    async def runs(self, count, status, workflow="flow", ago=0, **fields):
        runs = [summary(self.org, workflow, status, self.now - ago, **fields) for _ in range(count)]
        await self.platform.database.table("runs").unjournaled.insert_many(runs)

    async def check(self, after=0):
        """Give the titles of what is wrong, for each open incident."""
        self.now += after
        await self.checker.check(self.lease, self.now)
        _, incidents = await self.alerts.incidents.current(self.org)
        return [[p.title for p in each.problems if p.well_since is None] for each in incidents]

    async def incidents(self):
        return (await self.alerts.incidents.page(self.org, None, None, 50)).items[::-1]

    async def messages(self):
        return [p.message for each in await self.incidents() for p in each.problems]

    async def told(self):
        return [(n.connection, n.about) for each in await self.incidents() for n in each.notices]
