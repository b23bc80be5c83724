"""The `run_failed` trigger, on the running platform."""

from tests.bulk.orders import bulk
from tests.bulk.orders import settled as settled_job
from tests.support.flows import one_step
from tests.support.user import ok
from tests.support.waiting import until

FAIL = {"type": "fail", "code": "no_stock", "message": "No {input.item}"}
ECHO = {"type": "transform", "value": "{input}"}


def handler(step=ECHO, **trigger):
    return {"failed": {"type": "run_failed", "next": "step", **trigger}, "step": step}


async def reports(user, name):
    """Each is stored before the failed run shows as ended, so there is nothing to wait for."""
    runs = [await user.ended(each["id"]) for each in reversed(await user.runs(workflow=name))]
    return [each["last_output_parsed"] for each in runs]


async def fail(user, value=None, name="flow", **fields):
    return await settled(user, (await user.start(value or {"item": "tea"}, name, **fields))["id"])


async def settled(user, run):
    async def listed():
        return [each for each in await user.runs(status="failed") if each["id"] == run]

    [summary] = await until(listed)
    return summary


async def test_each_real_failure_starts_one_run_with_its_facts(user):
    nodes = one_step(**FAIL)
    nodes["start"]["tags"] = {"item": "{input.item}"}
    await user.publish(nodes)
    await user.publish(one_step(type="call_workflow", workflow="flow", input="{input}"), "parent")
    await user.publish(handler(), "any")
    await user.publish(handler(workflows="flow", once_per="1h"), "once")
    misspelt = await user.publish(handler(workflows=["flow", "flwo"]), "named")
    assert [each["message"] for each in misspelt["warnings"]] == ["there is no workflow 'flwo'"]

    await fail(user, draft=True)
    run = await fail(user)
    [report] = await reports(user, "any")
    assert report == {
        "run": run["id"],
        "workflow": "flow",
        "version": 1,
        "code": "no_stock",
        "message": "No tea",
        "node": "step",
        "tags": {"item": "tea"},
        "link": f"{user.url}/runs/{run['id']}?org={user.org}",
        "failed_at": f"{run['ended_at'][:19]}Z",
        "retries": 0,
    }

    ok(await user.api.post(f"/runs/{run['id']}/retry", json={}))

    async def retried():
        return len(await user.runs(workflow="named")) == 2

    await until(retried)
    await fail(user, name="parent")
    heard = [(each["workflow"], each["retries"]) for each in await reports(user, "any")]
    assert heard == [("flow", 0), ("flow", 1), ("parent", 0)]
    assert len(await reports(user, "named")) == 3  # The child's too.
    assert [each["run"] for each in await reports(user, "once")] == [run["id"]]

    nodes["step"]["message"] = "Still none"
    await user.publish(nodes)
    await settled_job(user, ok(await bulk(user, filter={"id": run["id"]}, latest=True)))
    assert [each["message"] for each in (await reports(user, "any"))[3:]] == ["Still none"]


async def test_nothing_that_a_report_led_to_is_reported(user):
    await user.connect("sabar", "http", base_url=user.url)
    await user.publish(one_step(**FAIL))
    await user.publish(one_step(**FAIL | {"message": "No"}), "child")
    hook = {"type": "webhook", "path": "in", "auth": "none", "next": "step"}
    await user.publish({"hook": hook, "step": FAIL | {"message": "No"}}, "hooked")
    everything = ["flow", "child", "hooked", "fails", "calls", "posts"]
    post = {"type": "http", "connection": "sabar", "method": "POST", "url": f"/hooks/{user.org}/in"}
    call = {"type": "call_workflow", "workflow": "child"}
    for name, step in ("fails", FAIL), ("calls", call), ("posts", post):
        await user.publish(handler(step, workflows=everything), name)

    await fail(user)

    async def failed():
        runs = {each["workflow"]: each["id"] for each in await user.runs(status="failed")}
        return len(runs) == 5 and runs

    runs = await until(failed)
    for name in ("fails", "calls", "child", "hooked"):
        run = runs[name]
        for _ in range(1 + (name == "child")):
            run = ok(await user.api.post(f"/runs/{run}/fork", json={"from_node": "step"}))["id"]
            await settled(user, run)
    await fail(user, name="fails")
    await user.publish(handler(FAIL | {"code": "other"}, workflows=everything), "fails")
    for name, latest in ("fails", True), ("calls", False):
        job = ok(await bulk(user, filter={"workflow": name}, latest=latest))
        assert (await settled_job(user, job))["outcomes"]["failed"] >= 1

    assert len(await user.runs(workflow="posts")) == 1


async def test_the_message_of_a_workflow_that_masks_data_is_left_out(user):
    nodes = one_step(type="guardrails", mode="mask", checks={"pii": ["email"]}, next="end")
    nodes["start"]["tags"] = {"who": "{input.item}"}
    await user.publish(nodes | {"end": FAIL | {"message": "No {event.body.item}"}})
    await user.publish(one_step(type="call_workflow", workflow="flow", input="{input}"), "parent")
    await user.publish(handler(), "any")

    for name in ("flow", "parent"):
        assert "jo@" in (await fail(user, {"item": "jo@example.com"}, name))["error"]["message"]

    found = await reports(user, "any")
    assert [each["code"] for each in found] == ["no_stock"] * 2
    assert "jo@" not in str(found)
