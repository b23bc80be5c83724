"""Requests through the API: who decides, once, and what then runs."""

import asyncio
import json

import pytest

from tests.support.approvals import decide, pending, refunds, request, status_becomes
from tests.support.flows import one_step
from tests.support.provider import Call, Say, Think
from tests.support.user import ok, refusal
from tests.support.waiting import until


async def waiting(author, nodes=None):
    await author.publish(nodes or refunds())
    run = await author.run("Refund me")
    assert run["status"] == "waiting", run
    return run, await pending(author, run["id"])


async def test_a_request_is_listed_and_its_tool_runs_with_the_edited_arguments(author, shop):
    run, asked = await waiting(author)
    [item] = ok(await author.api.get("/approvals?status=pending"))["items"]
    assert (item["id"], item["run_id"], item["tool"]) == (asked["id"], run["id"], "refund")
    assert (item["effect"], item["arguments"], shop.paths) == ("write", {"amount": 30}, [])

    ok(await decide(author, asked, arguments={"amount": 12}))
    assert "changed the arguments" in (await author.ended(run["id"]))["last_output"]
    assert shop.paths == ["/refunds/12"]
    assert ok(await author.api.get("/approvals?status=pending"))["items"] == []
    assert refusal(await decide(author, asked, "reject")) == (409, "conflict")


async def test_the_model_reads_the_comment_of_a_rejection(author, shop):
    run, asked = await waiting(author)
    ok(await decide(author, asked, "Reject", comment="Out of warranty"))
    assert "Out of warranty" in (await author.ended(run["id"]))["last_output"]
    assert shop.paths == []


@pytest.mark.parametrize(
    "given",
    [
        {"arguments": {"amount": -1}},
        {"arguments": {"amount": 900}},
        {"arguments": {"amount": 1, "more": 2}},
        {"arguments": "30"},
        {"decision": "retry"},
        {"result": 1},
    ],
)
async def test_a_decision_that_does_not_fit_leaves_the_request_pending(author, shop, given):
    _, asked = await waiting(author, refunds(rights={"when": "{args.amount} <= 500"}))
    assert (await decide(author, asked, **given)).status_code == 422
    assert ((await request(author, asked["id"]))["status"], shop.paths) == ("pending", [])


async def test_an_edit_that_the_condition_cannot_judge_is_refused(author):
    loose = {"properties": {"amount": {}}}
    nodes = refunds(parameters=loose, approval={"when": "{args.amount} > 10"})
    _, asked = await waiting(author, nodes)
    response = await decide(author, asked, arguments={"amount": "all"})
    assert refusal(response) == (422, "invalid_arguments")


async def test_of_simultaneous_decisions_one_wins(author, shop):
    run, asked = await waiting(author)
    edits = [decide(author, asked, arguments={"amount": amount}) for amount in range(8)]
    answers = await asyncio.gather(*edits)
    assert sorted(each.status_code for each in answers) == [200] + [409] * 7
    await author.ended(run["id"])
    winner = next(amount for amount, each in enumerate(answers) if each.is_success)
    assert shop.paths == [f"/refunds/{winner}"]


async def test_a_request_expires_and_never_into_an_approval(author, shop):
    await author.publish(refunds(expires=0.2))
    run = await author.ended((await author.start("Refund me"))["id"])
    [asked] = ok(await author.api.get("/approvals", params={"run": run["id"]}))["items"]
    assert (asked["status"], shop.paths) == ("expired", [])
    assert "approval_expired" in run["last_output"]
    assert refusal(await decide(author, asked)) == (409, "conflict")


async def test_a_cancelled_run_withdraws_its_request(author, shop):
    run, asked = await waiting(author)
    ok(await author.api.post(f"/runs/{run['id']}/cancel"))
    await status_becomes(author, asked, "withdrawn")
    assert (refusal(await decide(author, asked)), shop.paths) == ((409, "conflict"), [])


async def test_a_run_that_times_out_withdraws_its_request_and_a_retry_asks_again(author, shop):
    nodes = one_step(type="approval", timeout=2)
    await author.publish(nodes)
    run = await author.ended((await author.start("x"))["id"])
    [asked] = ok(await author.api.get("/approvals"))["items"]
    assert run["error"]["code"] == "timeout"
    await status_becomes(author, asked, "withdrawn")
    ok(await author.api.post(f"/runs/{run['id']}/retry"))
    assert (await pending(author, run["id"]))["id"] == asked["id"]


async def test_a_childs_request_surfaces_on_its_parent_and_goes_with_its_cancel(author, shop):
    await author.publish(refunds("chat_trigger"), "child")
    nodes = one_step(type="message_agent", workflow="child")
    run, asked = await waiting(author, nodes)
    assert (asked["workflow"], asked["ancestors"]) == ("child", [run["id"]])
    listed = ok(await author.api.get("/approvals", params={"run": run["id"]}))["items"]
    assert [each["id"] for each in listed] == [asked["id"]]
    ok(await decide(author, asked))
    assert json.loads((await author.ended(run["id"]))["last_output"])["id"] == "30"

    run, asked = await waiting(author, nodes)
    ok(await author.api.post(f"/runs/{run['id']}/cancel"))
    await status_becomes(author, asked, "withdrawn")
    assert shop.paths == ["/refunds/30"]


@pytest.mark.parametrize("wire", ["responses", "chat_completions", "anthropic", "gemini"])
async def test_reasoning_goes_back_unchanged_after_the_pause(user, model, shop, wire):
    # The scripted provider refuses a call that comes back without its reasoning.
    model.script = lambda seen: (
        Say("Done") if seen.tool_results else [Think("Hm"), Call("refund", {"amount": 1})]
    )
    await user.connect_model(model, wire)
    await user.connect("shop", "http", base_url=shop.url)
    run, asked = await waiting(user)
    ok(await decide(user, asked, arguments={"amount": 2}))
    assert (await user.ended(run["id"]))["last_output"] == "Done"


@pytest.mark.parametrize(
    ("decision", "status", "sent"),
    [("retry", "succeeded", 2), ("done", "succeeded", 1), ("fail", "failed", 1)],
)
async def test_a_person_settles_a_write_whose_outcome_is_unknown(
    author, shop, decision, status, sent
):
    shop.answer = lambda got: {} if shop.received[1:] else got.request.transport.abort()
    step = {"connection": "shop", "method": "POST", "url": "/pay", "on_error": "continue"}
    run, asked = await waiting(author, one_step(type="http", retry=3, **step))
    assert (asked["kind"], asked["arguments"]["url"]) == ("outcome", "/pay")
    assert refusal(await decide(author, asked, "approve")) == (422, "invalid_request")
    ok(await decide(author, asked, decision))
    assert ((await author.ended(run["id"]))["status"], len(shop.received)) == (status, sent)
    assert len({each.headers["idempotency-key"] for each in shop.received}) == 1


async def test_a_number_that_is_edited_to_a_boolean_counts_as_an_edit(author, model, shop):
    model.script = lambda seen: Say("Done") if seen.tool_results else Call("refund", {"amount": 0})
    _, asked = await waiting(author, refunds(parameters={"properties": {"amount": {}}}))
    verdict = ok(await decide(author, asked, arguments={"amount": False}))["verdict"]
    assert (verdict["edited"], verdict["arguments"]["amount"] is False) == (True, True)


async def test_each_item_of_a_split_has_its_own_request(author, shop):
    nodes = refunds() | {
        "each": {"type": "split", "items": "{input}", "next": "helper"},
        "all": {"type": "collect"},
    }
    nodes["start"]["next"], nodes["helper"]["next"] = "each", "all"
    await author.publish(nodes)
    run = await author.start(["a", "b"])

    async def both():
        awaiting = (await author.get(run["id"]))["awaiting"]
        return len(awaiting) == 2 and sorted(awaiting, key=lambda each: each["step"])

    first, second = ({"id": each["approval"]} for each in await until(both))
    ok(await decide(author, second, arguments={"amount": 2}))
    ok(await decide(author, first, "reject", comment="Too late"))
    said = (await author.ended(run["id"]))["last_output_parsed"]
    assert ("Too late" in said[0], "Too late" in said[1], shop.paths) == (
        True,
        False,
        ["/refunds/2"],
    )
