import asyncio
import json

import pytest

from tests.engine.simulation import value
from tests.support.evaluations import (
    all_pages,
    echoing,
    ended,
    evaluated,
    put_table,
    rows_of,
    start_evaluation,
)
from tests.support.flows import one_step
from tests.support.provider import Call, Fail, Say
from tests.support.user import ok, refusal
from tests.support.waiting import until

CASES = [{"text": text, "expected": text.upper()} for text in ("a", "b", "c", "d")]


def shout(seen):
    return Say(seen.user.upper())


async def test_each_row_is_scored_and_written_back_and_the_evaluation_keeps_its_copy(author, model):
    model.script = lambda seen: Fail(400) if seen.user == "c" else shout(seen)
    await put_table(author, [*CASES[:3], {"text": "d", "expected": "no"}, {"text": "e"}])
    await author.publish(echoing(outputs={"said.$": "{last_output}"}))
    evaluation = await evaluated(author)
    table = ok(await author.api.get("/tables/cases/rows"))["items"]
    assert [row["cells"].get("said.$") for row in table] == ["A", "B", None, "D", "E"]

    ok(await author.api.delete("/tables/cases"))
    ok(await author.api.delete("/workflows/flow"))
    totals, rows = evaluation["totals"], await rows_of(author, evaluation)
    [metric] = totals["metrics"]
    assert (evaluation["status"], evaluation["done"], evaluation["version"]) == ("finished", 5, 1)
    assert (totals["succeeded"], totals["failed"], metric["scored"]) == (4, 1, 3)
    assert metric["score"]["mean"] == pytest.approx(2 / 3)
    assert (rows[2]["cells"], rows[2]["error"]["node"]) == (CASES[2], "agent")
    assert rows[3]["scores"]["match"] == {"value": 0, "reason": "Expected no, got D"}
    assert (await author.get(rows[0]["run"]))["evaluation"] == evaluation["id"]
    recorded = ok(await author.api.get(f"/evaluations/{evaluation['id']}/source"))["source"]
    assert json.loads(recorded)["nodes"]["start"]["table"] == "cases"

    ok(await author.api.delete(f"/evaluations/{evaluation['id']}"))
    assert ok(await author.api.get("/evaluations"))["items"] == []


async def test_rows_run_within_the_concurrency_and_a_cancel_keeps_those_done(author, model):
    held = asyncio.Event()

    async def answer(seen):
        if int(seen.user) >= 4:
            await held.wait()
        return shout(seen)

    model.script = answer
    await put_table(author, [{"text": number, "expected": number} for number in range(1000)])
    await author.publish(echoing({"concurrency": 3}))
    evaluation = await start_evaluation(author)
    route = f"/evaluations/{evaluation['id']}"

    async def is_held():
        return ok(await author.api.get(route))["done"] == 4 and len(model.requests) == 7

    await until(is_held)
    assert refusal(await author.api.delete(route)) == (409, "conflict")
    ok(await author.api.post(f"{route}/cancel"))
    evaluation = await ended(author, evaluation)
    held.set()
    totals = evaluation["totals"]
    assert (evaluation["status"], totals["succeeded"], totals["cancelled"]) == ("cancelled", 4, 996)
    assert (
        sorted(run["status"] for run in await author.runs())
        == ["cancelled"] * 3 + ["succeeded"] * 4
    )


async def test_no_write_happens_in_a_step_a_tool_a_child_or_a_memory(author, model, shop):
    post = {"type": "http", "connection": "shop", "method": "POST", "url": "/write"}
    await author.publish(one_step(**post), "child")
    nodes = echoing({"next": ["agent", "step", "real"], "really_run": ["real"]})
    nodes["agent"]["uses"] |= {"tools": ["tool", "child"], "memory": "notes"}
    nodes |= {
        "step": post,
        "real": post | {"url": "/real"},
        "tool": {"type": "tool", "description": "Posts", "effect": "write", "block": post},
        "child": {"type": "workflow_tool", "description": "Looks", "workflow": "child"}
        | {"effect": "read"},
        "notes": {"type": "memory", "key": "everyone"},
    }
    calls = [Call("tool"), Call("child", {"input": "x"})]
    model.script = lambda seen: Say("|".join(seen.tool_results)) if seen.tool_results else calls
    await put_table(author, [{"text": "a", "expected": "Done.|Done."}])
    await author.publish(nodes)
    for _ in range(2):
        assert (await evaluated(author))["totals"]["metrics"][0]["score"]["mean"] == 1
    by_hand = await author.run({"text": "a"})
    assert (by_hand["status"], shop.paths) == ("succeeded", ["/real"] * 3)
    assert {len(seen.history) for seen in model.requests if not seen.tool_results} == {1}


async def test_a_judge_reads_masked_text(author, model):
    metrics = [{"type": "correctness", "expected": "{event.body.expected}"}]
    nodes = echoing({"next": "mask"}, metrics=metrics, uses={"model": "llm"})
    nodes["mask"] = {"type": "guardrails", "mode": "mask", "checks": {"pii": True}, "next": "agent"}
    model.script = lambda seen: Say('{"reason": "Same", "score": 5}' if seen.output else seen.user)
    await put_table(author, [{"text": "I am a@example.com", "expected": "You are a@example.com"}])
    await author.publish(nodes)
    assert (await evaluated(author))["totals"]["metrics"][0]["score"]["mean"] == 5
    assert json.loads(model.requests[1].user)["expected"] == "You are <EMAIL_1>"
    assert "a@example.com" not in json.dumps([seen.body for seen in model.requests])


async def test_adding_an_evaluation_changes_nothing_for_callers(author, model):
    model.script = shout
    await author.publish(echoing() | {"asked": {"type": "manual", "next": "agent"}})
    run = await author.run("hi")
    assert (run["last_output"], run["evaluation"]) == ("HI", None)
    texts = [data async for _, kind, data in author.events(run["id"]) if kind == "step.ended"]
    assert [each["node"] for each in texts if each["status"] == "succeeded"][-1] == "score"


async def test_the_filter_and_the_limit_pick_rows_and_a_blank_cell_fails_the_filter(author):
    await put_table(
        author, [{"n": n} | ({"even": n % 2 == 0} if n % 3 else {}) for n in range(500)]
    )
    start = {"type": "evaluation_trigger", "table": "cases", "filter": "{event.body.even}"}
    await author.publish({"start": start})
    rows = await rows_of(author, await evaluated(author, limit=3))
    assert [row["cells"]["n"] for row in rows] == [2, 4, 8]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"table": "absent"}, "no table 'absent'"),
        ({"settings": {"start": {"input": "txet"}}}, "no column 'txet'. It has: text, expected"),
        ({"settings": {"start": {"filter": "{event.body.text} == 'z'"}}}, "none passes the filter"),
        ({"settings": {"start": {"filter": "{event.body.text} > 1"}}}, "on row 1"),
        ({"settings": {"agnet": {"instructions": "x"}}}, "no node 'agnet'"),
        ({"settings": {"agent": {"instruction": "x"}}}, "did you mean 'instructions'"),
        (
            {"source": "format: 1\nname: flow\nnodes: {a: {type: manual}}"},
            "no `evaluation_trigger`",
        ),
        ({"trigger": "agent"}, "Name the `trigger`"),
    ],
)
async def test_what_cannot_be_evaluated_is_refused_and_leaves_nothing(author, fields, cause):
    await put_table(author, CASES)
    await author.publish(echoing())
    refused = await author.api.post("/workflows/flow/evaluations", json=fields)
    assert (refused.is_client_error, cause in refused.json()["detail"]) == (True, True), (
        refused.text
    )
    assert ok(await author.api.get("/evaluations"))["items"] == []


async def test_an_output_too_large_for_its_row_is_reported_and_the_row_still_scored(author):
    nodes = echoing(outputs={"twice": "{last_output}{last_output}"}) | {
        "agent": value("{input}", next="score")
    }
    await put_table(author, [{"text": "x" * 200_000, "expected": "y"}])
    await author.publish(nodes)
    [row] = await rows_of(author, await evaluated(author))
    assert ("MAX_TABLE_ROW_BYTES" in row["unwritten"], row["scores"]["match"]["value"]) == (True, 0)


async def test_rows_are_compared_by_content_and_only_a_clear_change_gets_a_verdict(author):
    size = {"name": "size", "type": "expression", "expression": "size({last_output})"}
    nodes = echoing(outputs={"said": "{last_output}"})
    nodes["score"]["metrics"].append(size | {"lower_is_better": True})
    nodes["agent"] = value("{event.body.old}", next="score")
    fixed = [{"text": n, "expected": "b", "old": "a", "new": "b"} for n in range(12)]
    broken = {"text": "broken", "expected": "b", "old": "b", "new": "c"}
    longer = {"text": "mixed", "expected": "bb", "old": "a", "new": "bb"}
    failing = {"text": "failing", "expected": "b", "old": "b"}
    cases = [*fixed, longer, broken, failing, CASES[0] | {"old": "A", "new": "A"}]
    await put_table(author, [*cases, fixed[0] | {"text": "edited"}])
    await author.publish(nodes)
    before = await evaluated(author)
    await put_table(author, [fixed[0] | {"text": "edited", "expected": "a"}, *cases[::-1]])
    after = await evaluated(author, settings={"agent": {"value": "{event.body.new}"}})

    route = f"/evaluations/{after['id']}/comparisons/{before['id']}"
    comparison, rows = ok(await author.api.get(route)), await all_pages(author, f"{route}/rows")
    assert comparison["trends"] == {"worse": 2, "mixed": 1, "better": 12, "same": 1}
    assert (comparison["only_before"], comparison["only_after"]) == (1, 1)
    assert [(each["node"], each["setting"]) for each in comparison["settings"]] == [
        ("agent", "value")
    ]
    figures = [(m["pairs"], m["better"], m["worse"], m["verdict"]) for m in comparison["metrics"]]
    assert figures == [(16, 13, 2, "better"), (16, 0, 2, "unclear")]
    assert [row["after"]["cells"]["text"] for row in rows[:3]] == ["failing", "broken", "mixed"]
    assert all(row["before"]["cells"] == row["after"]["cells"] for row in rows)


async def test_a_fork_of_a_row_reads_the_column_that_the_draft_names(author, model):
    model.script = lambda seen: Say(seen.user)
    await put_table(author, [{"text": "old", "other": "new", "expected": "new"}])
    await author.publish(echoing())
    [row] = await rows_of(author, await evaluated(author))
    ok(await author.save(echoing({"input": "other"})))
    ok(
        await author.api.post(
            f"/runs/{row['run']}/fork", json={"from_node": "start", "draft": True}
        )
    )

    async def asked_again():
        return model.requests[1:]

    assert [seen.user for seen in await until(asked_again)] == ["new"]
