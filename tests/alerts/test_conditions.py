"""What opens and ends an incident, and what shares one. Against a real MongoDB."""

import asyncio

import pytest

from sabar.runtime.storage.summaries.ids import order_at
from sabar.runtime.storage.summaries.statistics import RunTotals
from tests.alerts.rig import Rig
from tests.support.outages import set_outage

pytestmark = pytest.mark.asyncio(loop_scope="module")

FAILING = "Runs of 'flow' are failing"
SILENT = "The workflow 'flow' is silent"
BACKLOG = "The workflow 'flow' has a backlog"
DOWN = "The connection 'llm' is down"
OPENED, OVER = ("hook", "opened"), ("hook", "over")


async def outage(rig, name="llm", state="down", url="https://llm.test"):
    if name not in await rig.platform.connections.providers(rig.org):
        await rig.platform.connections.create(rig.org, name, "http", {"base_url": url})
    await set_outage(rig.platform, rig.org, name, state, since=rig.now, message="It said: jo@x")


async def test_a_failure_rate_near_its_threshold_is_one_incident(rig):
    await rig.workflow("flow")
    await rig.rule()
    await rig.runs(4, "failed", took=7200)  # They were queued long before the window.
    assert await rig.check() == []
    await rig.runs(17, "succeeded", took=7200)
    assert await rig.check() == []
    await rig.runs(1, "failed")
    assert await rig.check() == [[FAILING]]
    assert await rig.messages() == [
        "Of the last 22 runs, 5 failed. The main error is 'timeout', at the node 'send'"
    ]

    await rig.runs(20, "succeeded")
    assert await rig.check(15) == [[FAILING]]
    await rig.runs(20, "succeeded")
    assert await rig.check(15) == [[]]
    await rig.runs(5, "failed")
    assert await rig.check(200) == [[FAILING]]
    assert await rig.told() == [OPENED]

    assert await rig.check(3600) == [[FAILING]]  # Nothing has run, so nothing is known to work.
    await rig.runs(1, "succeeded")
    assert [await rig.check(), await rig.check(299), await rig.check(1)] == [[[]], [[]], []]
    assert await rig.told() == [OPENED, OVER]


async def test_only_real_runs_count_and_a_busy_neighbour_hides_no_failure(rig):
    for name in ("flow", "busy", "tried"):
        await rig.workflow(name)
    await rig.workflow("reused", generation=1)
    await rig.rule()
    mark = await rig.alerts.checks.mark(rig.org)
    for fields in ({"version": None}, {"evaluation": "e"}, {"trace_id": mark + "f" * 20}):
        await rig.runs(9, "failed", "tried", **fields)
        await rig.runs(400, "succeeded", **fields)
    await rig.runs(9, "failed", "reused")
    await rig.runs(200, "failed", "busy")
    await rig.runs(1100, "succeeded", "busy")
    await rig.runs(5, "failed")

    assert await rig.check() == [[FAILING]]


@pytest.mark.parametrize("rules", [["all"], ["connection", "backlog", "silence", "failure_rate"]])
async def test_an_outage_with_all_its_effects_is_one_alert(rig, rules):
    await rig.workflow("flow", ["llm"])
    await rig.workflow("other", ["llm-2"])
    await rig.runs(1, "succeeded")
    conditions = {"connection": {}, "backlog": {}, "silence": {"after": "30m"}, "failure_rate": {}}
    for name in rules:
        await rig.rule(name, **{k: v for k, v in conditions.items() if name in ("all", k)})
    await rig.rule("pager", to="pager", workflow="other", backlog={"size": 3})
    await outage(rig)
    assert await rig.check(30) == []
    assert await rig.check(30) == [[DOWN]]
    await outage(rig, "llm-2")
    await rig.runs(50, "queued")
    await rig.runs(3, "queued", "other")
    [titles] = await rig.check(1800)
    assert {BACKLOG, "All workflows are silent", "The connection 'llm-2' is down"} < set(titles)
    await rig.runs(50, "failed")
    await outage(rig, state="recovering")
    [titles] = await rig.check(1)
    assert {DOWN, FAILING} < set(titles)
    assert "jo@x" not in str(await rig.messages())

    for name in ("llm", "llm-2"):
        await outage(rig, name, None)
    await rig.table("runs").update_all(
        {}, {"$set": {"status": "succeeded", "ended_at": rig.now + 1}}
    )
    assert [await rig.check(2), await rig.check(300)] == [[[]], []]
    assert sorted(await rig.told()) == [OPENED, OVER, ("pager", "opened"), ("pager", "over")]


async def test_an_old_incident_hides_no_new_fault(rig):
    await rig.workflow("flow", ["llm", "crm"])
    await rig.rule()
    await rig.runs(1, "queued", ago=900)
    assert await rig.check() == [[BACKLOG]]
    await rig.check(1000)
    await rig.runs(5, "failed")
    assert await rig.check() == [[BACKLOG], [FAILING]]
    await rig.check(1000)
    await outage(rig)
    await outage(rig, "crm", url="https://crm.test")
    assert (await rig.check(60))[2:] == [[DOWN], ["The connection 'crm' is down"]]
    assert await rig.told() == [OPENED] * 4


async def test_a_connection_needs_a_person_once_a_run_waits_for_it(rig):
    urls = {"token_url": "https://crm.test/token", "authorize_url": "https://crm.test/authorize"}
    auth = {"type": "oauth2", "grant": "authorization_code", "client_id": "sabar"} | urls
    fields = {"base_url": "https://crm.test", "auth": auth, "secret": "dummy"}
    await rig.platform.connections.create(rig.org, "crm", "http", fields)
    await rig.workflow("flow", ["crm"])
    await rig.workflow("other")
    await rig.rule()
    await rig.rule("unrelated", to="pager", workflow="other")
    assert await rig.check() == []

    await rig.runs(1, "waiting", held=[{"on": f"{rig.org}/crm", "since": rig.now}])
    await rig.runs(1, "queued")
    assert await rig.check() == [["The connection 'crm' needs a person"]]
    await rig.check(1000)
    await rig.runs(5, "failed")
    assert await rig.check() == [["The connection 'crm' needs a person", BACKLOG], [FAILING]]
    assert await rig.told() == [OPENED, OPENED]


async def test_silence_outlasts_retention_and_a_pause_counts_for_nothing(rig):
    await rig.workflow("flow")
    await rig.rule(workflow="flow", silence={"after": "2d"}, backlog={"size": 2})
    await rig.runs(1, "succeeded", ago=-86400)
    await rig.check(86400)
    await rig.table("runs").delete({})
    assert await rig.check(86400 * 1.9) == []

    by = {"kind": "key", "id": "k", "name": "k"}
    await rig.table("workflows").update_all({}, {"$set": {"pauses.current": {"at": 0, "by": by}}})
    await rig.runs(9, "queued")
    assert await rig.check(86400) == []
    await rig.table("workflows").update_all({}, {"$set": {"pauses": {"past": [[0, rig.now]]}}})
    assert await rig.check(800) == []
    assert await rig.check(100) == [[BACKLOG]]
    assert await rig.check(86400 * 2) == [[BACKLOG, SILENT]]


async def test_spend_and_old_approvals_have_incidents_of_their_own(rig, monkeypatch):
    async def totals(*_):
        return RunTotals({0: {"cost": 12.5, "tokens": 900, "unpriced": 3}}, None, None)

    monkeypatch.setattr(rig.platform.summaries.statistics, "totals", totals)
    for n, kind in enumerate(("approval", "approval", "question")):
        made = {"order": order_at(rig.now - 86400 - n - 1), "created_at": rig.now - 86400}
        await rig.table("approvals").insert(
            made | {"status": "pending", "kind": kind, "thread": "t"}
        )
    await rig.rule(spend={"cost": 10}, old_approvals={})
    await rig.rule("same", spend={"cost": 10})
    await rig.rule("higher", spend={"cost": 20, "tokens": 1000})

    assert [len(each) for each in await rig.check()] == [2, 1]
    assert set(await rig.messages()) == {
        "Runs have cost $12.50, and the limit is $10.00. "
        "Runs left out of the cost, as a price is unknown: 3",
        "2 requests have waited too long",
    }
    await rig.check(86400)
    assert await rig.told() == [OPENED] * 3  # The next day's spend is news again.


async def test_edits_and_deletions_during_an_incident(rig):
    async def last():
        incident = (await rig.incidents())[-1]
        return incident.ending, [(each.connection, each.about) for each in incident.notices]

    await rig.workflow("flow")
    await rig.runs(3, "failed")
    await rig.runs(7, "succeeded")
    await rig.rule()
    await rig.check()
    await rig.rule(to="second", failure_rate={"threshold": 0.25})
    await rig.check(1)
    assert await last() == (None, [OPENED, ("second", "opened")])
    await rig.rule(to="second", failure_rate={"threshold": 0.4})
    await rig.check(1)
    assert await last() == ("rule_changed", [OPENED, ("second", "opened"), ("second", "over")])

    await rig.rule()
    await rig.check(1)
    await rig.alerts.rules.remove(rig.org, "ops")
    await rig.check(1)
    assert await last() == ("rule_changed", [OPENED])

    await rig.rule(workflow="flow", notify_over=False)
    await rig.check(1)
    await rig.table("workflows").update_all({}, {"$set": {"generation": 1}})
    await rig.runs(9, "failed", generation=1)
    assert await rig.check(1) == []
    assert await last() == ("workflow_deleted", [OPENED])


async def test_replicas_that_check_at_once_open_and_end_one_incident(rig):
    await rig.workflow("flow")
    await rig.runs(5, "failed")
    await rig.rule(over_after=0)
    others = [Rig(rig.platform) for _ in range(3)]
    for each in others:
        each.org, each.lease = rig.org, rig.lease.model_copy()

    await asyncio.gather(*(each.check() for each in others))
    await rig.runs(99, "succeeded")
    await asyncio.gather(*(each.check() for each in others))

    assert await rig.told() == [OPENED, OVER]
