import csv
import json
import shlex
from xml.etree import ElementTree

from tests.support.evaluations import echoing, put_table, use_up_the_budget
from tests.support.flows import EXAMPLES
from tests.support.provider import Fail, Say
from tests.support.user import ok

EXAMPLE = EXAMPLES / "triage-evaluation.yaml"
QUEUES = {row["text"]: row["queue"] for row in csv.DictReader((EXAMPLES / "tickets.csv").open())}


def triage(seen):
    """With the plain prompt, whatever speaks of money is billing."""
    if seen.model == "gpt-5.4":
        return Say('{"reason": "Fine", "score": 4}')
    if not seen.output:
        return Say("We are on it.")
    misled = "prizes" not in seen.instructions and "refund" in seen.user
    return Say(json.dumps({"classification": "billing" if misled else QUEUES[seen.user]}))


async def test_the_example_shows_the_rows_that_a_new_prompt_changes(sabar, author, model, tmp_path):
    model.script = triage
    (tmp_path / "examples").symlink_to(EXAMPLES)
    lines = [line for line in EXAMPLE.read_text().splitlines() if line.startswith("#   sabar ")]
    _, plain, guided = [await sabar(*shlex.split(line[1:])[1:]) for line in lines]
    assert "12 succeeded" in plain.out
    assert "From plain to guided\n  sort.instructions: null -> A broken" in guided.out
    assert "Rows: 1 better, 11 same" in guided.out
    assert "better, row 9: You won a refund of one million! Click here.\n  queue: 0 -> 1" in (
        guided.out
    )
    newer, older = (each["id"] for each in (await sabar("evaluations", "--json")).json["items"])
    assert "worse, row 9" in (await sabar("evaluations", "compare", newer, older)).out


async def test_checks_set_the_exit_status_and_fill_the_reports(sabar, author, model, tmp_path):
    model.script = lambda seen: Fail(400) if seen.user == "bad" else Say(seen.user)
    odd = "<a>\x1b&"
    await put_table(
        author, [{"text": text, "expected": odd} for text in (odd, odd, "other", "bad")]
    )
    await author.publish(echoing())
    reports = ("--report", "out/report.json", "--junit", "out/junit.xml")
    failed = await sabar("eval", "flow", "--min", "match=70%", *reports, status=3)
    assert "FAIL  rows in error <= 0: there are 1\nFAIL  match >= 0.7: it is 0.666" in failed.out
    assert "row 4: bad" in failed.out
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert (report["passed"], len(report["items"])) == (False, 4)
    suites = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert [suites.get(key) for key in ("tests", "failures", "errors")] == ["6", "2", "1"]
    assert suites[1][0].get("name") == "row 1: <a>&"

    assert "1 failed" in (listed := (await sabar("evaluations")).out)
    assert "match 0.5" in listed

    assert "without the failed rows (1)" in failed.out
    assert "Without them: 0.667" in failed.out

    passed = await sabar("eval", "flow", "--min", "match=0.6", "--max-errors", 1, "--json")
    assert passed.json["passed"]
    unknown = await sabar("eval", "flow", "--min", "mtach=1", status=1)
    assert "no metric 'mtach': match, cost, latency" in unknown.err


async def test_one_that_a_budget_refused_fails_and_is_no_baseline(sabar, author, model):
    model.script = lambda seen: Say(seen.user)
    await put_table(author, [{"text": text, "expected": text} for text in "abc"])
    await author.publish(echoing({"concurrency": 1}))
    first = (await sabar("eval", "flow", "--json")).json
    await use_up_the_budget(author)
    refused = await sabar("eval", "flow", "--max-errors", 9, "--baseline", first["id"], status=3)
    assert "FAIL  every row ran: a budget refused" in refused.out
    assert "incomparable, row 3: c\n  succeeded -> failed" in refused.out
    assert "over budget" in (await sabar("evaluations")).out

    ok(await author.api.delete("/budgets", params={"period": "day"}))
    again = await sabar("eval", "flow", "--version", 1, "--baseline", "last", "--json")
    assert again.json["comparison"]["before"]["outcome"] == "complete"
