"""What an evaluation's totals and a comparison say when rows fail or the table changes."""

import pytest
from pymongo import MongoClient

from sabar.contracts.evaluations import Evaluation, Measure, Scorecard
from sabar.contracts.scores import Score
from sabar.runtime.storage.evaluations import RowFigures, _cell_hash
from sabar_api.evaluations.comparison import Comparison
from sabar_api.evaluations.pairing import Pairing, Side
from tests.engine.simulation import value
from tests.support.evaluations import (
    all_pages,
    compared,
    echoing,
    evaluated,
    put_table,
    rows_of,
    use_up_the_budget,
)
from tests.support.provider import Fail, Say
from tests.support.user import ok, refusal


def side(columns, rows, metrics="m"):
    measures = tuple(Measure(name=name, type="exact_match") for name in metrics)
    return Side(Evaluation.model_construct(columns=tuple(columns), metrics=measures), rows)


def table(text):
    """`qe 1:ay` has the columns q and e, and a row with the id 1 and the cells a and y."""
    columns, *rows = text.split()
    figures = (
        RowFigures(index, row[0], "succeeded", "".join(map(_cell_hash, row[2:])), Scorecard())
        for index, row in enumerate(rows)
    )
    return side(columns, list(figures))


@pytest.mark.parametrize(
    ("before", "after", "pairs", "edited"),
    [
        pytest.param("qe 1:ay 2:by 3:cy", "Qe 2:by 3:cy 4:dy", "22 33", 0, id="renamed"),
        pytest.param("qe 1:ay 2:by", "eQ 3:yb 4:ya", "23 14", 0, id="renamed and imported"),
        pytest.param("qe 1:ay 2:bn", "QE 3:bn 4:ay", "23 14", 0, id="all renamed"),
        pytest.param("qe 1:ay 2:by", "Qe 1:zy 2:by", "22", 1, id="renamed and edited"),
        pytest.param("qe 1:ay 2:ay", "qe 2:ay", "22", 0, id="a duplicate deleted"),
        pytest.param("qe 1:ay 2:ay", "qe 3:ay 4:ay", "13 24", 0, id="duplicates imported"),
        pytest.param("qe 1:ay 2:by", "qen 3:byk 4:ayl", "23 14", 0, id="a column added"),
        pytest.param("qe 1:ay 2:by", "e 2:y 3:y", "22", 0, id="the telling column removed"),
        pytest.param("qe 1:ay 2:bn", "Qe 3:cy 4:dn", "", 0, id="only labels in common"),
    ],
)
def test_only_the_same_test_cases_are_paired(before, after, pairs, edited):
    pairing = Pairing(table(before), table(after))
    assert ([old.id + new.id for old, new in pairing.pairs], pairing.edited) == (
        pairs.split(),
        edited,
    )


@pytest.mark.parametrize(
    ("before", "after", "trend"),
    [
        ({"m": 1}, {"m": 1}, "same"),
        ({}, {}, "incomparable"),
        ({"m": 1}, {"n": 1}, "incomparable"),
        ({"m": None}, {"m": None}, "incomparable"),
        ({"m": 1, "n": 1}, {"m": 1, "n": None}, "incomparable"),
        ({"m": 0, "n": 1}, {"m": 1, "n": None}, "incomparable"),
        ({"m": 1, "n": 1}, {"m": 0, "n": None}, "worse"),
    ],
)
def test_a_row_is_the_same_only_if_all_its_scores_can_be_compared(before, after, trend):
    cards = (Scorecard(scores={k: Score(value=v) for k, v in s.items()}) for s in (before, after))
    sides = (
        side("q", [RowFigures(0, "1", "succeeded", _cell_hash("a"), card)], "mn") for card in cards
    )
    assert Comparison(*sides).ranked()[0][0] == trend


def as_the_first_release_stored(deployment, evaluation):
    added = ("outputs", "options", "generation", "totals.refused")
    added += ("totals.metrics.0.failed", "totals.metrics.0.overall")
    with MongoClient(deployment.mongo.url) as client:
        change = {"$unset": dict.fromkeys(added, "")}
        found = client.sabar.evaluations.update_one({"_id": evaluation["id"]}, change)
    assert found.modified_count == 1


@pytest.mark.parametrize("is_old", [False, True])
async def test_failed_rows_count_as_the_worst_and_keep_no_old_answer(
    author, model, deployment, is_old
):
    await put_table(author, [{"text": n, "expected": n} for n in range(10)])
    await author.publish(echoing(outputs={"said": "{last_output}"}))
    model.script = lambda seen: Fail(400) if seen.user == "9" else Say(seen.user)
    before = await evaluated(author)
    model.script = lambda seen: Fail(400) if seen.user != "0" else Say(seen.user)
    after = await evaluated(author)
    for each in (before, after) if is_old else ():
        as_the_first_release_stored(deployment, each)

    comparison, rows = await compared(author, before, after)
    [total], [change] = comparison["after"]["totals"]["metrics"], comparison["metrics"]
    assert (comparison["after"]["outcome"], total["overall"], total["failed"]) == ("failed", 0.1, 9)
    assert (change["pairs"], change["failed"], change["verdict"]) == (9, 8, "worse")
    assert [row["trend"] for row in rows] == ["worse"] * 8 + ["incomparable", "same"]
    assert (comparison["trends"]["same"], comparison["incomparable"]) == (1, 1)
    route = f"/evaluations/{after['id']}/comparisons/{before['id']}/rows"
    assert {row["trend"] for row in await all_pages(author, route)} == {"worse", "same"}
    second = (await rows_of(author, after))[1]
    assert (second["cells"], second["overwritten"]) == ({"text": 1, "expected": 1}, {"said": "1"})
    said = [row["cells"].get("said") for row in await all_pages(author, "/tables/cases/rows")]
    assert said == ["0"] + [None] * 9


async def test_a_failed_row_keeps_an_output_that_the_workflow_also_reads(author):
    nodes = echoing(outputs={"note": "{last_output}"})
    nodes["agent"] = value("{event.body.note} {event.body.absent}", next="score")
    await put_table(author, [case := {"text": "a", "expected": "a", "note": "mine"}])
    await author.publish(nodes)
    assert (await evaluated(author))["outcome"] == "failed"
    assert [row["cells"] for row in await all_pages(author, "/tables/cases/rows")] == [case]


async def test_a_refused_judge_or_a_handled_refusal_marks_the_evaluation(author, model):
    model.script = lambda seen: Say(seen.user)
    await put_table(author, [{"text": "a", "expected": "a"}])
    await author.publish(echoing())
    await use_up_the_budget(author)
    handled = await evaluated(author, settings={"agent": {"on_error": "continue"}})
    nodes = echoing(metrics=[{"type": "helpfulness"}], uses={"model": "llm"})
    await author.publish(nodes | {"agent": value("a", next="score")})
    judged = await evaluated(author)
    for each in (handled, judged):
        assert (each["outcome"], each["totals"]["succeeded"]) == ("refused", 1)
    comparison, _ = await compared(author, handled, judged)
    lone = [comparison[f"metrics_only_{end}"][0]["name"] for end in ("before", "after")]
    assert (lone, comparison["incomparable"]) == (["match", "helpfulness"], 1)


async def test_any_version_can_be_evaluated_and_what_was_asked_is_recorded(author):
    await put_table(author, [{"text": "a"}])
    for node in ("first", "second"):
        await author.publish({node: {"type": "evaluation_trigger", "table": "cases"}})
    found = await evaluated(author, version=1, limit=10**30)
    assert (found["version"], found["trigger"], found["outcome"]) == (1, "first", "complete")
    assert found["options"] == {"draft": False, "table": None, "limit": 2**31 - 1}
    route = "/workflows/flow/evaluations"
    assert refusal(await author.api.post(route, json={"version": 3})) == (404, "not_found")
    assert (await author.api.post(route, json={"version": 1, "draft": True})).is_client_error
    assert len(ok(await author.api.get("/evaluations"))["items"]) == 1
