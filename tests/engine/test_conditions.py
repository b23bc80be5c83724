import json

import cel
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.engine.expressions.conditions import compiled
from sabar.engine.expressions.placeholders import Renderer, dig
from sabar.engine.expressions.type_mismatches import Mismatches
from tests.engine.strategies import seeded

GIVEN = {"n": 3, "score": 0.9, "name": " Awa ", "tags": ["a", "b"], "ok": True, "none": None}


def holds(condition, given=GIVEN):
    renderer = Renderer(lambda _, path: dig(given, path), Limits())
    return compiled(condition).holds(renderer.resolve)


def refusal(condition, given=GIVEN):
    with pytest.raises(SabarError) as raised:
        holds(condition, given)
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
        "{input.other ?? input.none ?? input.n} == 3 && '{input.other ?? input.n}' == '3'",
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


FORM = {"n": "2", "ok": "true", "price": "2.50", "ids": ["1", "2"], "count": 2, "line": "02\n"}


@pytest.mark.parametrize(
    ("condition", "other"),
    [
        ("{input.n} == 2", "an int"),
        ("2 != {input.n}", "an int"),
        ("!({input.n} == 1 + 1)", "an int"),
        ('{input.count} == "2"', "an int"),
        ('"{input.count}" == 2', "an int"),
        ("{input.n} == {input.count}", "an int"),
        ("{input.line} == 2", "an int"),
        ("{input.n} == 2.0", "a double"),
        ("{input.price} == 2.5", "a double"),
        ("{input.ok} == true", "a boolean"),
        ("{input.ok} == ({input.count} > 1)", "a boolean"),
        ("{input.n} in [1, 2]", "an int"),
        ("2 in {input.ids}", "an int"),
        ("{input.count} in {'2': 'two'}", "an int"),
        ("{input.ids} == [1, 2]", "an int"),
        ("{'a': {input.n}} != {'a': 2}", "an int"),
        ("{input.ids}.exists(id, id == {input.count})", "an int"),
        ("[1, 7].exists(n, n in {input}.ids)", "an int"),
        ("size({input.ids}.filter(id, id != 2)) > 0", "an int"),
        ("({input.n} == 2 ? 'a' : 'b') == 'b'", "an int"),
        ("{input.n} == 3 || {input.n} // the page\n == 2", "an int"),
    ],
)
def test_text_compared_with_the_value_that_it_spells_fails_and_names_both_types(condition, other):
    failure = refusal(condition, FORM)
    assert failure.code == "condition_failed"
    assert f"text is compared with {other}" in failure.message


@pytest.mark.parametrize(
    "condition",
    [
        "{input.n} != 3 && {input.ok} != false && {input.ok} != 1 && '1' != true",
        "{input.n} != null && 'null' != null && '' != 0 && {input.n} != '2.0'",
        "!({input.n} in [1, 3]) && {input.ids} != [1, 3] && {input.ids} != [1]",
        "int({input.n}) == 2 && {input.n} == string({input.count}) && {input.ok} == 'true'",
        "{input.n} == 2 || {input.n} == '2'",
        "{input.n} in [2, '2']",
        "{input.ok} == string(true) && string(2u) == '2' && string(2.50) == '2.5'",
        "!(type({input.n}) == int && {input.n} == 2)",
        '\'a == 2, (\' + r\'\\\' == """a == 2, (\\\\"""',
        "timestamp('2027-01-01T00:00:00.000000001Z') != timestamp('2027-01-01T00:00:00Z')",
        "true" + " == true" * 200,
    ],
)
def test_other_comparisons_keep_their_result(condition):
    assert holds(condition, FORM)


def test_a_list_that_every_item_is_sought_in_is_passed_to_the_check_once(monkeypatch):
    passed, among = [], Mismatches.among

    def counting(self, *operands):
        passed.append(operands[-1])
        return among(self, *operands)

    monkeypatch.setattr(Mismatches, "among", counting)
    assert not holds("[3, 4, 5].exists(n, n in {input.ids} + [])", FORM)
    assert passed == [FORM["ids"], None, None]


VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 2, 2.0, 2.5, "", "a", "2", "2.5", "true"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("2"), inner),
    max_leaves=3,
)
SHAPES = [
    *("A == B", "A != B", "A in B", "A < B", "!(A == B) == (B != A)", "A == B ? A == 1 : B in [A]"),
    *("[A, B].exists(x, x == B)", "[A, 1].all(x, x in [B, 1])", "string(A) == B"),
]


@seeded
@given(VALUES, VALUES, st.sampled_from(SHAPES))
def test_a_comparison_gives_what_cel_gives_unless_a_text_spells_the_other_side(a, b, shape):
    assume(not ("string" in shape and isinstance(a, bool)))
    try:
        expected = cel.evaluate(shape, {"A": a, "B": b})
    except (TypeError, RuntimeError):
        expected = None
    try:
        found = holds(shape.replace("A", "{input.a}").replace("B", "{input.b}"), {"a": a, "b": b})
    except SabarError as error:
        if "text is compared" in str(error):
            assert "string" in shape or '"2' in json.dumps([a, b]) or '"true' in json.dumps([a, b])
            return
        found = None
    assert found == expected


NEAR_AN_EDGE = st.builds(
    int.__add__, st.sampled_from([2**63, 2**64, 2**70, -(2**63), -(2**70)]), st.integers(-2, 2)
)


@seeded
@given(NEAR_AN_EDGE, NEAR_AN_EDGE)
def test_integers_of_any_size_compare_exactly(a, b):
    given = {"a": a, "b": b, "rows": [{"id": b}]}
    for relation, expected in {"==": a == b, "!=": a != b, "<": a < b, ">=": a >= b}.items():
        assert holds(f"{{input.a}} {relation} {{input.b}}", given) == expected
        assert holds(f"{{input.a}} {relation} {b}", given) == expected
        assert holds(f"{{input.rows}}.all(row, {{input.a}} {relation} row.id)", given) == expected
    assert holds("{input.a} in [{input.b}]", given) == (a == b)
    assert holds(f"string({{input.a}}) == '{a}' && {{input.a}} != '{a + 1}'", given)
    assert "text is compared with an int" in refusal(f"{{input.a}} == '{a}'", given).message


def test_a_huge_integer_is_a_double_in_arithmetic():
    assert holds("{input.wei} / 1e18 == 100.0 && {input.wei} == 1e20", {"wei": 10**20})
    assert "over 308 digits" in refusal("{input.n} > 1", {"n": 10**400}).message


@pytest.mark.parametrize("digits", [309, 5000])
def test_a_literal_too_large_for_a_double_does_not_compile(digits):
    with pytest.raises(SabarError, match="invalid int literal"):
        compiled("9" * digits + " > 1")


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
