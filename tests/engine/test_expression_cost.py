"""An expression's work grows with its values, and its result is the one that plain CEL gives."""

import json
import random
import re
import sys
from contextvars import copy_context
from functools import partial

import cel
import pytest

from sabar.contracts.effort import WATCHER, Abandoned
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.engine.expressions.conditions import compiled
from sabar.engine.expressions.pauses import with_pauses
from sabar.engine.expressions.placeholders import Renderer, dig
from tests.support.effort import announced

COUNT = 5000
LARGE = {
    "numbers": list(range(COUNT)),
    "others": [-1 - n for n in range(COUNT)],
    "mails": [f"p{n}@shop.test" for n in range(COUNT)],
    "order": {"most": 7, "lines": [{"id": n} for n in range(COUNT)]},
}


def evaluate(text, given, dialect="condition"):
    resolve = Renderer(lambda _, path: dig(given, path), Limits()).resolve
    condition = compiled(text, dialect)
    return condition.as_json(resolve, Limits()) if dialect == "value" else condition.value(resolve)


@pytest.mark.parametrize("dialect", ["condition", "value"])
@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("size({input.numbers}.filter(x, x >= 0))", COUNT),
        ("{input.numbers}.exists_one(x, x == 1)", True),
        ("{input.numbers}.exists(x, x in {input.others})", False),
        ("{input.order.lines}.all(x, x in {input.order}.lines)", True),
        ("{input.numbers}.all(x, {input.order}.lines[x].id == x)", True),
        ("{input.numbers}.all(x, has({input.order}.most) && x < size({input.mails}))", True),
        (r"{input.mails}.all(x, x.matches(r'^\w{1,30}@\w+[.]test$'))", True),
    ],
)
def test_a_loop_does_little_at_each_turn(text, result, dialect):
    with announced() as work:
        assert evaluate(text, LARGE, dialect) == result
    assert COUNT < sum(work) < 30 * COUNT


def test_a_condition_that_copies_a_list_at_each_turn_is_stopped():
    given = {"numbers": list(range(3000)), "text": "x" * 8_000_000}
    with pytest.raises(SabarError, match="handles at most 10,000,000"):
        evaluate("{input.numbers}.all(x, x >= 0 || {input.text} + 'a' == '')", given)


def test_a_loop_takes_a_map_s_keys_in_their_order_so_its_cost_is_always_the_same():
    given = dict.fromkeys("qwertyuiopasdfgh", 1)
    assert evaluate("{input}.filter(key, true)", given) == list(given)


def test_a_condition_reads_a_million_values_and_the_size_of_more():
    given = {"many": [0] * 1_000_001, "commas": "," * 2_000_000}
    assert evaluate("size({input.many}) > 0 && {input.commas}.contains(',')", given)
    with pytest.raises(SabarError, match="reads at most 1,000,000 values"):
        evaluate("1 in {input.many}", given)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1].all(x, x in {input.absent})", "{input.absent} has no value"),
        ("[1].all(x, x < size({input.absent}.lines))", "{input.absent} has no value"),
        ("[1].all(x, x < {input.order}.least)", "a value has no field 'least'"),
        ("[1].all(x, x < {input.numbers}.least)", "types do not fit ({input.numbers} is a list)"),
        ("[1].all(x, {input.absent} == int('a'))", "{input.absent} has no value"),
        ("['a'].all(x, x.matches('('))", "a valid regular expression"),
        ("['1'].all(x, x in {input.numbers})", "text is compared with an int"),
    ],
)
def test_errors_in_a_loop_keep_their_cause(text, message, caplog):
    with pytest.raises(SabarError, match=re.escape(message)):
        evaluate(text, LARGE)
    assert not caplog.records


@pytest.mark.parametrize(
    ("text", "dialect"),
    [
        ("[1, 2].exists(x, x < 0) || true", "condition"),
        ("[1].all(x, {input}[x] == 'a') ? 'yes' : 'no'", "condition"),
        ("[1].exists(x, {input} != []) || false", "condition"),
        ("size(split(join({input}, ','), ','))", "value"),
    ],
)
def test_no_interruption_inside_cel_is_taken_for_a_result(text, dialect):
    def watch(allowed, _):
        if next(allowed, None) is None:
            raise Abandoned

    given = ["a"] * 2001
    evaluate(text, given, dialect)
    with announced() as work:
        evaluate(text, given, dialect)
    for count in range(len(work)):
        context = copy_context()
        context.run(WATCHER.set, partial(watch, iter(range(count))))
        with pytest.raises(Abandoned):
            context.run(evaluate, text, given, dialect)


@pytest.mark.parametrize("item", ["a", 1.5, [1], {"a": None}])
def test_cel_runs_python_while_it_copies_a_large_value(item):
    value, calls = with_pauses([item] * 10_000), []
    sys.setprofile(lambda frame, event, _: calls.append(frame) if event == "call" else None)
    context = cel.Context({"value": value})
    sys.setprofile(None)
    assert len(calls) >= 5
    assert cel.evaluate("value", context) == [item] * 10_000


# No text spells a number, since such a comparison is refused on purpose.
SCALARS = (None, True, False, 0, 1, 1.0, 2.5, 2**53 + 1, 2.0**53, 2**63 + 1, "", "a", "é", "(")


def random_value(chance, depth=2):
    kind = chance.randrange(3 if depth else 1)
    if kind == 1:
        return [random_value(chance, depth - 1) for _ in range(chance.randrange(4))]
    if kind == 2:
        return {name: random_value(chance, depth - 1) for name in chance.sample("abc", 2)}
    return chance.choice(SCALARS)


def random_test(chance, depth=2):
    def operand():
        return chance.choice(["x", "x", "x.a", "[x]", "1", "'a'", "$", "$", "$.a", "$.a.b", "$[0]"])

    if depth and chance.random() < 0.4:
        joint = chance.choice(["&&", "||", "&& !", "=="])
        return f"({random_test(chance, depth - 1)}) {joint} ({random_test(chance, depth - 1)})"
    shapes = ("% in %", "x in $", "% == %", "% != %", "size(%) > 1", "$.size() < 2", "has($.a)")
    shape = chance.choice([*shapes, "has($.a.b)", "%.matches(%)", r"x.matches(r'^\w')"])
    return re.sub("%", lambda _: operand(), shape)


def outcome(work):
    try:
        return json.dumps(work(), sort_keys=True)
    except Exception:
        return "an error"


def test_random_loops_give_what_plain_cel_gives():
    chance, results = random.Random(17), []
    for _ in range(300):
        macro = chance.choice(["all", "exists", "exists_one", "filter"])
        shape = f"@list.{macro}(x, {random_test(chance)})"
        shape = re.sub(r"\$", lambda _: chance.choice(["@p", "@q", "@list"]), shape)
        plain, text = cel.compile(shape.replace("@", "")), re.sub(r"@(\w+)", r"{input.\1}", shape)
        for _ in range(5):
            given = {name: random_value(chance) for name in "pq"}
            given["list"] = [random_value(chance, chance.randrange(2)) for _ in range(2)]
            results.append(outcome(partial(plain.execute, given)))
            assert outcome(partial(evaluate, text, given)) == results[-1], (text, given)
    assert results.count("an error") < 0.7 * len(results)
