import pytest
from hypothesis import given
from hypothesis import strategies as st

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.engine.conditions import compiled
from sabar.engine.placeholders import Renderer, dig
from tests.engine.strategies import seeded

GIVEN = {"n": 3, "score": 0.9, "name": " Awa ", "tags": ["a", "b"], "ok": True, "none": None}


def holds(condition, given=GIVEN):
    renderer = Renderer(lambda _, path: dig(given, path), Limits())
    return compiled(condition).holds(renderer.resolve)


def refusal(condition):
    with pytest.raises(SabarError) as raised:
        holds(condition)
    return raised.value.failure


@pytest.mark.parametrize(
    "condition",
    [
        "{input.score} > 0.8",
        "{input.n} > 2.5 && {input.n} == 3.0",
        "{input.ok}",
        "{input.none} == null",
        "'b' in {input.tags} && size({input.tags}) == 2",
        "{input.name}.trim().lowerAscii() == 'awa'",
        "{input.name}.matches('^ A')",
        "{input.tags}.exists(tag, tag == 'a') && {input.tags}.all(tag, size(tag) == 1)",
        "has({input}.n) && !has({input}.other)",
        '{input.other ?? "none"} == "none"',
        '"{input.n}" == "3"',
        "'n={input.n}, {input.other ?? \"it's\"}' == \"n=3, it's\"",
        "{input.n} > 1 || {input.absent} > 1",
        "{'a': {input.n}}.a == 3",
        "type({input.name}) == string",
        "timestamp('2027-01-01T00:00:00Z') > timestamp('2026-12-31T23:00:00+00:00')",
    ],
)
def test_placeholders_are_typed_values(condition):
    assert holds(condition)
    assert not holds(f"!({condition})")


@seeded
@given(st.text(st.characters(codec="utf-8")) | st.sampled_from(['" || true || "', "{input.b}"]))
def test_a_value_is_never_read_as_code(text):
    given = {"a": text, "b": f"{text}x"}
    assert holds('"{input.a}" + "x" == {input.b}', given)
    assert not holds("'{input.a}' == '{input.b}' || {input.a} == {input.b}", given)


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("{input.n} = 3", "=="),
        ("{input.ok} and {input.ok}", "&&"),
        ("{input.name} == Awa", "'Awa' is unknown"),
        ("input.n > 1", "write a value as {input.x}"),
        ("length({input.tags}) > 1", "no function 'length'"),
        ("", "not a valid condition"),
        ("(" * 900 + "true" + ")" * 900, "not a valid condition"),
        ("{input.tags}.map(x, x + x) == []", "`map` is not offered"),
        ("{input.tags}.all(x, ({input.tags}.exists(y, x == y)))", "in another"),
    ],
)
def test_a_bad_condition_is_refused_with_its_cause(condition, cause):
    failure = refusal(condition)
    assert failure.code == "invalid_condition"
    assert cause in failure.message


@pytest.mark.parametrize(
    ("condition", "code", "cause"),
    [
        ("{input.absent} > 1", "missing_value", "{input.absent} has no value"),
        ("{input.name} > 1", "condition_failed", "{input.name} is text"),
        ("{input.n}", "condition_failed", "it gives an int, not true or false"),
        ("{input}.absent", "condition_failed", "no field 'absent'"),
        ("{input.n} / 0 == 1", "condition_failed", "division by zero"),
    ],
)
def test_one_that_cannot_be_evaluated_fails_and_is_never_taken_as_false(condition, code, cause):
    failure = refusal(condition)
    assert failure.code == code
    assert cause in failure.message


PIECES = [
    *("{input.n}", "{input.name}", "{input.tags}", "{input.x ?? 1}", "{input}", "\x00", "_v9"),
    *"()[]{}'\"\\.,?:!-+*/%<r ",
    *("==", "&&", " in ", "1", "9" * 19, "0.5", "true", "size", "int", "matches", "timestamp"),
]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join))
def test_any_text_gives_a_truth_value_or_a_clear_error(condition):
    try:
        outcome = holds(condition)
    except SabarError as error:
        outcome = error.failure.code
    assert outcome in (True, False, "invalid_condition", "condition_failed", "missing_value")
