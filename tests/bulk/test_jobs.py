"""Bulk jobs through the API: what they match, skip and refuse, and who may see them."""

import asyncio

from tests.bulk.orders import bulk, failed_runs, job_when, orders, post, settled, writes
from tests.support.approvals import decide, pending
from tests.support.chats import chat
from tests.support.flows import one_step
from tests.support.provider import Fail, Say
from tests.support.user import ok, refusal
from tests.support.waiting import until


async def test_one_job_mends_every_run_and_a_second_does_nothing(author, shop):
    runs = await failed_runs(author, shop, 3)
    await author.publish(orders() | {"charge": post("/pay", next="ship")})
    preview = ok(await bulk(author, latest=True, dry_run=True))
    assert [each["node"] for each in preview.pop("notices")] == ["charge"]
    assert preview == {
        "matched": 3,
        "examined": 3,
        "skipped": 0,
        "reasons": [],
        "paused": [],
        "versions": {"flow": 2},
    }
    assert ok(await author.api.get("/bulk-jobs"))["items"] == []

    once = {"Idempotency-Key": "night"}
    first, again = [ok(await bulk(author, latest=True, headers=once)) for _ in range(2)]
    job = await settled(author, first)
    assert again["id"] == job["id"]
    assert (job["status"], job["version"], job["matched"], job["done"]) == ("finished", 2, 3, 3)
    assert job["outcomes"] == {"succeeded": 3}
    assert writes(shop) == {(path, f"o{n}"): 1 for path in ("/charge", "/ship") for n in range(3)}

    second = await settled(author, ok(await bulk(author, latest=True)))
    assert (second["done"], second["skipped"]) == (0, 3)
    assert [(each["code"], each["count"]) for each in second["reasons"]] == [
        ("already_replaced", 3)
    ]
    route = f"/bulk-jobs/{second['id']}/skipped"
    page = ok(await author.api.get(route, params={"limit": 2}))
    rest = ok(await author.api.get(route, params={"cursor": page["next"]}))
    listed = {run["id"]: run.get("replaced_by") for run in await author.runs(status="failed")}
    skipped = [(each["run"], each["related_run"]) for each in page["items"] + rest["items"]]
    assert skipped == [(run, listed[run]) for run in runs]
    assert sum(writes(shop).values()) == 6

    entries = ok(
        await author.admin.get(
            "/audit", params={"action": "bulk"}, headers={"Sabar-Organisation": author.org}
        )
    )
    assert [each["subject"] for each in entries["items"]] == [second["id"], job["id"]]


async def test_jobs_and_a_plain_retry_at_once_make_each_write_once(author, shop):
    runs = await failed_runs(author, shop, 4)
    shop.answer = lambda _: {"ok": True}
    shop.received.clear()
    await author.publish(orders())
    *jobs, _ = await asyncio.gather(
        bulk(author, latest=True),
        bulk(author),
        bulk(author, latest=True),
        author.api.post(f"/runs/{runs[1]}/retry"),
    )
    ended = [await settled(author, ok(job)) for job in jobs]
    for run in await author.runs():
        await author.ended(run["id"])
    assert sorted(each.body.decode().strip('"') for each in shop.received) == [
        "o0",
        "o1",
        "o2",
        "o3",
    ]
    assert sum(job["done"] for job in ended) in (3, 4)


async def test_a_plain_retry_leaves_unknown_outcomes_and_takes_no_later_failure(author, shop):
    await failed_runs(author, shop, 2)
    shop.answer = lambda got: got.request.transport.abort() if got.path == "/broken" else {}
    in_doubt = (await author.run("doubt"))["id"]
    ok(await decide(author, await pending(author, in_doubt), "fail"))
    await author.ended(in_doubt)
    await failed_runs(author, shop, 1, name="other")

    preview = ok(await bulk(author, dry_run=True))
    assert [(each["code"], each["example"]) for each in preview["reasons"]] == [
        ("outcome_unknown", in_doubt)
    ]
    shop.received.clear()
    job = await settled(author, ok(await bulk(author)))
    assert (job["matched"], job["done"], job["skipped"]) == (3, 2, 1)
    assert (job["outcomes"], shop.paths) == ({"failed": 2}, ["/broken"] * 2)


async def test_a_job_waits_for_a_paused_workflow_keeps_its_version_and_can_be_stopped(author, shop):
    await failed_runs(author, shop, 2)
    await author.publish(orders())
    ok(await author.api.post("/workflows/flow/pause"))
    assert ok(await bulk(author, latest=True, dry_run=True))["paused"] == ["flow"]
    stopped, job = [ok(await bulk(author, latest=True)) for _ in range(2)]
    await job_when(author, job, lambda job: job["waiting"] == "paused")
    ok(await author.api.post(f"/bulk-jobs/{stopped['id']}/stop"))
    stopped = await settled(author, stopped)
    assert (stopped["status"], stopped["done"]) == ("stopped", 0)

    await author.publish(orders("/later"))
    ok(await author.api.post("/workflows/flow/resume"))
    assert (await settled(author, job))["outcomes"] == {"succeeded": 2}
    assert (shop.paths.count("/ship"), shop.paths.count("/later")) == (2, 0)


async def test_a_cancel_ends_what_has_not_ended_and_nothing_else(author):
    for name in ("flow", "other"):
        await author.publish(one_step(type="wait", duration="{input}"), name)
    done = await author.run(0)
    waiting = [await author.start(3600) for _ in range(3)]
    spared = await author.start(3600, "other")

    async def all_wait():
        return len(await author.runs(status="waiting")) == 4

    await until(all_wait)
    job = await settled(author, ok(await bulk(author, "cancel")))
    assert (job["matched"], job["done"]) == (3, 3)
    statuses = [(await author.get(run["id"]))["status"] for run in (done, *waiting)]
    assert statuses == ["succeeded", *["cancelled"] * 3]
    assert not (await author.get(spared["id"]))["ended_at"]
    everything = ok(await bulk(author, "cancel", filter={}, all=True))
    assert (await settled(author, everything))["done"] == 1


async def test_a_request_that_is_unclear_is_refused(author):
    ok(await author.save(orders(), "draft"))
    for fields in (
        {"filter": {}},
        {"filter": {"workflow": " ", "replaced": False}},
        {"filter": {"worklow": "flow"}},
        {"filter": {"status": "succeeded"}},
        {"action": "cancel", "filter": {"status": "failed"}},
        {"action": "cancel", "latest": True},
        {"action": "delete"},
        {"dry_run": "no"},
    ):
        assert refusal(await bulk(author, **fields)) == (422, "invalid_request"), fields
    assert refusal(await bulk(author, latest=True))[1] == "not_found"
    assert (
        refusal(await bulk(author, latest=True, filter={"workflow": "draft"}))[1] == "not_published"
    )
    assert ok(await author.api.get("/bulk-jobs"))["items"] == []


async def test_a_limited_key_has_only_the_jobs_of_its_workflows(author, shop):
    await failed_runs(author, shop, 1)
    issued = ok(await author.api.post("/keys", json={"name": "one", "workflows": ["flow"]}))
    key = {"Authorization": f"Bearer {issued['key']}"}
    for wanted in ({"status": "failed"}, {"workflow": "other"}):
        assert refusal(await bulk(author, filter=wanted, headers=key)) == (403, "forbidden")
    own = await settled(author, ok(await bulk(author, headers=key)))
    wide = ok(await bulk(author, "cancel", filter={"status": "queued"}))

    async def seen():
        listed = await author.api.get("/bulk-jobs", params={"workflow": "flow"}, headers=key)
        read = [await author.api.get(f"/bulk-jobs/{job['id']}", headers=key) for job in (own, wide)]
        return len(ok(listed)["items"]), [each.status_code for each in read]

    assert await seen() == (1, [200, 404])
    ok(await author.api.delete("/workflows/flow"))
    await author.publish(orders())
    issued = ok(await author.api.post("/keys", json={"name": "next", "workflows": ["flow"]}))
    key = {"Authorization": f"Bearer {issued['key']}"}
    assert await seen() == (0, [404, 404])
    reasons = ok(await bulk(author, latest=True, dry_run=True))["reasons"]
    assert [each["code"] for each in reasons] == ["gone"]


async def test_the_failed_turns_of_a_conversation_go_on_one_after_another(author, model):
    model.script = lambda seen: Fail(400) if seen.instructions == "Old" else Say(f"Re {seen.user}")
    await author.publish(chat(instructions="Old"))
    for text in ("One", "Two"):
        await author.run(text, conversation="talk")
    await author.publish(chat(instructions="New"))
    assert (await settled(author, ok(await bulk(author, latest=True))))["done"] == 2
    assert [text for _, text in model.requests[-1].history] == ["One", "Re One", "Two"]


async def test_a_parent_is_skipped_if_a_retry_would_start_its_child_afresh(author, shop):
    await author.publish(orders() | {"ship": {"type": "wait", "duration": 3600}}, "child")
    await author.publish(one_step(type="call_workflow", workflow="child"))
    parent = await author.start("o")
    [child] = await until(lambda: author.runs(workflow="child", status="waiting"))
    ok(await author.api.post(f"/runs/{child['id']}/cancel"))
    await author.ended(parent["id"])
    for latest in (False, True):
        job = await settled(author, ok(await bulk(author, latest=latest)))
        assert "was stopped" in job["reasons"][0]["message"]
    assert shop.paths == ["/charge"]
