import json
from collections import defaultdict

import pytest

from tests.chaos.checker import findings, violations
from tests.chaos.payloads import difference
from tests.chaos.replacements import replacements

CALL = {"at": 2, "tool": "refund", "order": "A-1", "amount": 25, "key": "k"}
ENDING = {"run": "r", "status": "succeeded", "listed": "succeeded", "awaits": []}
SOUND = {
    "accepted": [{"order": "A-1", "tool": "refund", "run": "r"}],
    "shop": [CALL],
    "approver": [{"at": 1, "order": "A-1", "amount": 25}],
    "endings": [ENDING | {"output": "refund of 25 for A-1"}],
}
UNKNOWN = {"status": "waiting", "listed": "waiting", "awaits": ["outcome"], "output": None}


def test_a_right_end_and_an_unknown_outcome_both_pass():
    assert not list(violations(**SOUND))
    assert not list(violations(**SOUND | {"endings": [ENDING | UNKNOWN]}))


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"shop": [CALL, CALL]}, "ran 2 times"),
        ({"approver": []}, "without its approval"),
        ({"shop": [CALL | {"at": 0}]}, "without its approval"),
        ({"shop": [CALL | {"amount": 30}]}, "without its approval"),
        ({"shop": []}, "ended wrongly"),
        ({"endings": []}, "is lost"),
        ({"endings": [ENDING | UNKNOWN | {"awaits": ["tool"]}]}, "did not reach its end"),
        ({"accepted": []}, "nobody placed"),
    ],
)
def test_each_breach_is_found(change, finding):
    assert any(finding in each for each in violations(**SOUND | change))


DONE = {"run": "r", "status": "succeeded", "listed": "succeeded", "error": None, "output": "I-1"}
REFRESH = {"at": 10, "token": "t1", "error": None}
REUSE = {"at": 30, "token": "t1", "error": "invalid_grant"}
REPLIES = [{"chat": "c", "turn": turn, "other": None} for turn in (0, 1)]
OTHERS = {
    "transcripts": [{"about": "R-1", "wrong": None}],
    "reports": [{"job": "R-1", "run": "r", "digest": "d"}],
    "filed": [{"job": "R-1", "digest": "d"}] * 2,
    "feed": [{"item": "I-1"}],
    "grants": [{"run": "r"}],
    "refreshes": [REFRESH, REFRESH | {"token": "t2"}],
    "chats": [{"chat": "c", "turn": turn} for turn in (0, 1)],
    "replies": [*REPLIES, REPLIES[0]],
    "readiness": [{"said": "NATS has no room", "said_serving": None}],
    "chats_endings": [DONE, DONE],
    **{f"{name}_endings": [DONE] for name in ("reports", "feed", "grants")},
}


def found_with(**change):
    return list(findings(defaultdict(list, OTHERS | change)))


def stop(process, at):
    return {"refreshes": [REFRESH, REUSE], "stops": [{"process": process, "at": at}]}


def test_repeats_that_are_harmless_or_that_no_client_can_help_pass():
    assert found_with() == []
    assert found_with(**stop("tool-executor-1", 10.1)) == []


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"transcripts": [{"about": "R-1", "wrong": "item 3"}]}, "a wrong transcript"),
        ({"filed": []}, "never arrived"),
        ({"filed": [*OTHERS["filed"], {"job": "R-1", "digest": "x"}]}, "arrived changed"),
        ({"reports_endings": [DONE | {"run": "other"}]}, "is lost"),
        ({"grants_endings": [DONE | {"listed": "waiting"}]}, "listed as waiting"),
        ({"chats_endings": [DONE] * 3}, "2 pieces of work have 3 runs"),
        ({"feed_endings": []}, "taken by 0 runs"),
        ({"feed_endings": [DONE, DONE]}, "taken by 2 runs"),
        ({"feed_endings": [DONE, DONE | {"output": "old"}]}, "was not new"),
        ({"refreshes": [REUSE]}, "a grant was lost"),
        (stop("tool-executor-1", 20), "was used again"),
        (stop("orchestrator-1", 10.1), "was used again"),
        ({"replies": REPLIES[:1]}, "[1] got no answer"),
        ({"replies": REPLIES[::-1]}, "out of order"),
        ({"replies": [*REPLIES, REPLIES[0] | {"other": "Sorry"}]}, "something else"),
        ({"readiness": [{"said": None, "said_serving": None}]}, "did not say"),
        ({"readiness": [{"said": "NATS", "said_serving": "NATS"}]}, "left the rotation"),
    ],
)
def test_each_breach_of_the_other_traffic_is_found(change, finding):
    assert any(finding in each for each in found_with(**change))


def test_transcripts_differ_by_one_character_or_by_a_missing_end():
    assert difference(["a", "b"], ["a", "b"]) is None
    assert difference(["a", "b "], ["a", "b"]).startswith("item 1 is 'b '")
    assert difference(["a"], ["a", "b"]) == "1 items, not 2"


def test_a_replaced_queue_is_listed_with_the_faults_before_its_symptom(tmp_path):
    line = {"event": "replacing a queue", "queue": "models", "reason": "silent", "detail": "x"}
    line |= {"timestamp": "1970-01-01T00:01:00Z", "seconds": 35}
    (tmp_path / "orchestrator-1.log").write_text(f"other\n{json.dumps(line)}\n")
    names = ("NATS restarts", "provider hangs", "NATS loses a node")
    faults = [{"at": 10 * n, "number": n, "name": name} for n, name in enumerate(names, 1)]
    assert list(replacements(tmp_path, faults)) == [
        "models: silent (x), noticed after fault 2 (provider hangs), and fault 1 (NATS restarts)"
    ]
