import pytest

from tests.chaos.checker import violations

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
