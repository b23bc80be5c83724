"""A run on a table's row: its input, its simulated writes and its scores."""

import json

import pytest

from sabar.blocks.catalog import installed_blocks
from sabar.contracts.limits import Limits
from sabar.contracts.scores import EvaluationTrial
from sabar.engine.definition import source
from sabar.engine.definition.plan import Plan
from sabar.engine.evaluation.scorecard import ScorecardBuilder
from sabar.engine.evaluation.trials import is_simulated, trial_for_child, trial_of
from sabar.engine.machine.state import RunState
from sabar.engine.validation import validate
from tests.engine.simulation import (
    RUN,
    Simulation,
    agent_flow,
    asks,
    collect,
    http,
    split,
    start,
    tool,
    value,
)
from tests.support.user import workflow

JUDGE = {"type": "chat_model", "connection": "openai", "model": "judge"}
EXPECTED = "{event.body.expected}"
JUDGES = [{"type": "correctness", "expected": EXPECTED}, {"type": "helpfulness"}]


def rows(*targets, **settings):
    return {"type": "evaluation_trigger", "table": "cases", "next": list(targets), **settings}


def scoring(*metrics, **keys):
    return {"type": "evaluation", "metrics": list(metrics), "uses": {"model": "judge"}, **keys}


def answering(*metrics, **keys):
    answer = value("{event.body.answer}", next="score")
    return {"start": rows("say"), "say": answer, "score": scoring(*metrics, **keys), "judge": JUDGE}


def trial(nodes, row, **marks):
    plan = Plan.load(workflow(nodes), installed_blocks())
    given = trial_of(plan, "start", row, EvaluationTrial(evaluation="eval_1", **marks))
    return Simulation(nodes, row, trial=given, history=())


def card(run):
    tally = ScorecardBuilder(RunState(**RUN), run.plan)
    for fact in run.stored:
        tally.read(fact)
    return tally.card()


def scores(run):
    return {name: score.value for name, score in card(run).scores.items()}


def verdict(score):
    return json.dumps({"reason": f"Worth {score}", "score": score})


def findings(nodes):
    text = json.dumps(workflow(nodes))
    report = validate(source.read(text, Limits()), installed_blocks(), Limits())
    return "; ".join(map(str, report.errors)), "; ".join(map(str, report.warnings))


@pytest.mark.parametrize(
    ("given", "row", "message"),
    [
        (None, {"q": "Why?", "n": 1, "expected": "SECRET", "said": "OLD"}, '{"q":"Why?","n":1}'),
        (None, {"input": "Why?", "expected": "SECRET"}, "Why?"),
        (None, {"input": "Why?", "Expected": "named by no metric"}, "Why?"),
        ("q", {"q": "Why?", "n": 1}, "Why?"),
        (["n", "absent"], {"q": "Why?", "n": 1}, '{"n":1}'),
    ],
)
def test_a_model_is_not_shown_the_expected_answer_or_an_earlier_output(given, row, message):
    nodes = agent_flow({"next": "score"}) | {"start": rows("agent", input=given), "judge": JUDGE}
    nodes["score"] = scoring(JUDGES[0], outputs={"said": "{last_output}"})
    assert trial(nodes, row).call("agent").request.messages[0].text == message


@pytest.mark.parametrize(
    ("metric", "answer", "expected", "score"),
    [
        ({"type": "exact_match"}, " Paris\n", "Paris", 1),
        ({"type": "exact_match"}, "paris", "Paris", 0),
        ({"type": "Exact match", "ignore_case": True}, "E\u0301TE\u0301", "été", 1),
        ({"type": "exact_match"}, "5.0", 5, 1),
        ({"type": "exact_match"}, "7", "007", 0),
        ({"type": "exact_match"}, "1", True, 0),
        ({"type": "exact_match"}, {"a": 1, "b": [2]}, '{ "b": [2], "a": 1 }', 1),
        ({"type": "similarity"}, "kitten", "mitten", pytest.approx(5 / 6)),
        ({"type": "similarity"}, "x" * 20_001, "x", None),
        ({"type": "exact_match", "actual": "{last_output_parsed.no}"}, {"a": 1}, 1, None),
    ],
)
def test_values_are_compared(metric, answer, expected, score):
    nodes = answering(metric | {"name": "m", "expected": EXPECTED})
    assert scores(trial(nodes, {"answer": answer, "expected": expected})) == {"m": score}


@pytest.mark.parametrize(
    ("expression", "score"),
    [
        ("size({last_output})", 3),
        ("{last_output} == 'abc'", 1),
        ("{last_output}", None),
        ("1.0 / 0.0", None),
        ("{state.absent} > 1", None),
    ],
)
def test_an_expression_gives_a_number_or_no_score(expression, score):
    run = trial(answering({"type": "expression", "expression": expression}), {"answer": "abc"})
    assert (run.run.status, scores(run)) == ("succeeded", {"expression": score})


def test_a_blank_expected_cell_gives_no_score_and_calls_no_judge():
    run = trial(
        answering(JUDGES[0], {"type": "exact_match", "expected": EXPECTED}), {"answer": "a"}
    )
    assert (run.run.status, scores(run), run.sent) == ("succeeded", {}, [])


def test_each_judge_has_its_own_call_and_its_time_and_tokens_are_set_apart():
    run = trial(answering(*JUDGES), {"answer": "Dakar", "expected": "KEY"})
    run.now += 7
    run.replies("score", verdict(2))
    run.replies("score", verdict(5))
    first, second = (json.loads(each.request.messages[0].text) for each in run.sent)
    assert (first["expected"], first["answer"]) == ("KEY", "Dakar")
    assert "KEY" not in json.dumps(second)
    found = card(run)
    assert scores(run) == {"correctness": 2, "helpfulness": 5}
    assert run.steps["score"].scores["correctness"].reason == "Worth 2"
    assert (found.usage.input_tokens, found.judging.input_tokens, found.seconds) == (0, 20, 0)
    assert run.run.last_output == "Dakar"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda run: run.fails("score", "provider_refused"), "provider_refused"),
        (lambda run: run.fails("score", "budget_exceeded"), "budget_exceeded"),
        (lambda run: run.replies("score", "No", stop="refusal"), "model_refused"),
        (lambda run: [run.replies("score", verdict(9)) for _ in range(3)], "invalid_output"),
    ],
)
def test_a_judge_that_fails_leaves_its_score_missing_and_the_next_judge_runs(fault, reason):
    run = trial(answering(*JUDGES), {"answer": "a", "expected": "b"})
    fault(run)
    run.replies("score", verdict(4))
    assert (run.run.status, scores(run)) == ("succeeded", {"correctness": None, "helpfulness": 4})
    assert card(run).scores["correctness"].reason.startswith(reason)


def test_a_timeout_leaves_every_open_score_missing_and_a_late_verdict_changes_nothing():
    run = trial(answering(*JUDGES, timeout=5), {"answer": "a", "expected": "b"})
    late = run.call("score")
    run.wake()
    assert run.deliver(late.finished()) == []
    assert (run.run.status, set(scores(run).values())) == ("succeeded", {None})


def test_a_metric_in_a_split_is_averaged():
    short = {"name": "short", "type": "expression", "expression": "size({input}) < 2"}
    nodes = {"start": rows("each"), "each": split("score", "{input.list}"), "all": collect()}
    nodes |= {"score": scoring(short, next="all"), "judge": JUDGE}
    run = trial(nodes, {"list": ["a", "bb", "c", "d"]})
    assert (scores(run), run.run.last_output_parsed) == ({"short": 0.75}, ["a", "bb", "c", "d"])


def test_outside_an_evaluation_it_does_nothing_wherever_it_stands():
    nodes = {"start": start("first"), "first": value("early", next=["second", "score"])}
    nodes |= {"second": value("late"), "score": scoring(*JUDGES), "judge": JUDGE}
    for order in (["second", "score"], ["score", "second"]):
        nodes["first"]["next"] = order
        run = Simulation(nodes, {"expected": "x"})
        assert (run.run.last_output, run.sent, scores(run)) == ("late", [], {})


def with_tools(**trigger):
    tools = {"look": tool(), "refund": tool(effect="write")}
    metric = {"type": "tools_used", "expected": EXPECTED}
    nodes = agent_flow({"next": "score"}, **tools) | {"score": scoring(metric), "judge": JUDGE}
    return nodes | {"start": rows("agent", **trigger)}


def test_a_write_tool_returns_the_authors_result_and_asks_nobody():
    results = {"refund": {"refunded": "{args.id}", "for": "{event.body.who}"}}
    run = trial(with_tools(results=results), {"who": "A", "expected": "Refund; look, other, more"})
    run.replies("agent", asks("look", {"id": "1"}), asks("refund", {"id": "1"}))
    run.returns("agent", "found")
    assert run.call("agent").request.messages[-1].text == '{"refunded":"1","for":"A"}'
    run.replies("agent", "Done")
    assert [each.node for each in run.sent] == ["model", "look", "model"]
    calls = [
        (call.name, call.simulated) for call in run.steps["agent"].calls if call.kind == "tool"
    ]
    assert (calls, scores(run)) == ([("look", False), ("refund", True)], {"tools_used": 0.5})


def test_a_refused_call_is_not_simulated_and_not_counted_as_used():
    run = trial(with_tools(), {"expected": ["refund"]})
    run.replies("agent", asks("refund", {}))
    assert "invalid_arguments" in run.call("agent").request.messages[-1].text
    run.replies("agent", "Sorry")
    assert scores(run) == {"tools_used": 0}


def test_a_write_that_really_runs_still_needs_its_approval():
    run = trial(with_tools(really_run="refund"), {"q": 1})
    run.replies("agent", asks("refund", {"id": "1"}))
    assert run.call("agent").ask.kind == "tool"


@pytest.mark.parametrize(
    ("trigger", "sent", "output"),
    [
        ({}, [], "Done."),
        ({"results": {"send": 201}}, [], "201"),
        ({"results": {"gate": "Rejected"}}, [], "no"),
        ({"really_run": ["send"]}, ["gate"], None),
        ({"really_run": ["send"], "results": {"gate": "approved"}}, ["send"], None),
    ],
)
def test_an_approval_is_simulated_unless_a_real_write_may_follow(trigger, sent, output):
    gate = {"type": "approval", "next": {"approved": "send", "rejected": "no"}}
    nodes = {"start": rows("gate", **trigger), "gate": gate, "send": http(method="POST")}
    run = trial(nodes | {"no": value("no")}, {"q": 1})
    assert [each.node for each in run.sent] == sent
    assert (run.run.last_output if run.state.ended else None) == output


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"score": {"type": "evaluation", "metrics": JUDGES}}, "`correctness` needs a model"),
        ({"score": scoring({"type": "exact_match"})}, "exact_match needs `expected`"),
        ({"score": scoring({"type": "helpfulness", "expected": 1})}, "`expected` does not go"),
        ({"score": scoring(JUDGES[1], JUDGES[1])}, "two metrics are named 'helpfulness'"),
        ({"score": scoring({"type": "{input}"})}, "placeholders may stand"),
        ({"score": scoring({"type": "expression", "expression": "1 +"})}, "not a valid condition"),
        ({"score": scoring(outputs={"a": "{outputs.nobody.raw}"})}, "unknown node 'nobody'"),
        ({"start": rows("agent", really_run=["refnd"])}, "did you mean 'refund'?"),
        ({"start": rows("agent", filter="{state.x} > 1")}, "no value before a run starts"),
    ],
)
def test_mistakes_are_found_before_publishing(change, finding):
    assert finding in findings(with_tools() | change)[0]


def test_a_write_with_no_result_is_warned_of():
    assert "'refund' does not run" in findings(with_tools())[1]
    assert findings(with_tools(results={"refund": "{args.id}"})) == ("", "")


def test_one_tool_with_a_result_is_held_although_its_server_really_runs():
    run = trial(with_tools(really_run="refund", results={"refund/undo": 1}), {"q": 1})
    held = [is_simulated(run.state, run.plan, "refund", offer) for offer in ("undo", "other")]
    assert held == [True, False]


@pytest.mark.parametrize(("really_run", "sent"), [([], []), (["refund"], ["gate"])])
def test_a_child_writes_nothing_and_approves_nothing_for_a_real_write(really_run, sent):
    parent = trial(with_tools(really_run=really_run), {"q": 1})
    marks = trial_for_child(parent.state, parent.plan, "look").model_dump(exclude_defaults=True)
    nodes = {"start": rows("gate", "send", really_run="send"), "send": http(method="POST")}
    child = trial(nodes | {"gate": {"type": "approval"}}, {"q": 1}, **marks)
    assert [each.node for each in child.sent] == sent
