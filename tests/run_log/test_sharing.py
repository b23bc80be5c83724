"""Facts come back from their shared form exactly, and cost only what they add."""

import json
import random

import pytest
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from sabar.blocks.catalog import installed_blocks
from sabar.contracts import facts as f
from sabar.contracts.base import Json
from sabar.contracts.failures import TooNew
from sabar.contracts.values import Output
from sabar.runtime.security.decision_links import new_decision_token, without_decision_tokens
from sabar.runtime.storage.commits import sharing
from sabar.runtime.storage.commits.json_items import objects_in
from sabar.runtime.storage.commits.nodes import Builder
from sabar.runtime.storage.commits.sharing import describe
from sabar.sdk import InlineBlock, Outcome
from tests.engine import simulation
from tests.engine.simulation import Simulation, http

FACT = TypeAdapter(f.Fact)
SCALARS = [0, 1, 1.0, True, False, None, 0.0, -0.0, 1e-7, 1e16, 2**70, "", "1", ["is", 1], {}, []]


class Log:
    """A writer and a reader that share nothing but stored bytes."""

    def __init__(self):
        self.written, self.read, self.size = {}, {}, 0

    def add(self, fact):
        described, self.written = describe(fact, self.written)
        stored = [without_decision_tokens(content) for _, content in described.stored]
        content = without_decision_tokens(to_json(described.document))
        self.size += len(content) + sum(map(len, stored))
        item = json.loads(content)
        if item["kind"] == "shared":
            item = Builder(self.read, [from_json(each) for each in stored]).fact(item)
        back = FACT.validate_python(item)
        assert FACT.dump_json(back) == without_decision_tokens(FACT.dump_json(fact))
        assert self.read.keys() == self.written.keys()
        return back


def sets(step="set", **values):
    return f.StepEnded(at=1, step=step, ports=("out",), output=Output.of(values), values=values)


def text(rng, length):
    return "".join(rng.choices(rng.choice(["x", "ab", 'abcdefgh "\\\n\x00\x7fé😀']), k=length))


def fresh(rng, depth=0):
    kind, length = rng.randrange(4 if depth < 2 else 2), rng.choice([0, 3, 40] if depth else [90])
    if kind == 0:
        return rng.choice(SCALARS)
    if kind == 1:
        return text(rng, rng.choice([5, 5, 5, 700] if depth else [700, 4000]))
    items = [fresh(rng, depth + 1 + (length > 3)) for _ in range(length)]
    return items if kind == 2 else {text(rng, 9) + str(n): item for n, item in enumerate(items)}


def changed(rng, value, others):
    move = rng.randrange(9)
    if move == 0 or not (value and isinstance(value, str | list | dict)):
        return fresh(rng)
    if move == 1:
        return rng.choice([[value], {"raw": value, "parsed": rng.choice(others)}, [value, value]])
    if move == 2:
        return f"Before {to_json(value).decode()} after" if rng.random() < 0.5 else value
    members = list(value.items()) if isinstance(value, dict) else value
    at, end = sorted(rng.choice([0, len(members), rng.randrange(len(members))]) for _ in "ab")
    if isinstance(value, str):
        new = rng.choice([text(rng, 30), value, new_decision_token(), "SabarDecisionToken"])
        return value[:at] + new + value[rng.choice([at, end]) :]
    at = min(at, len(members) - 1)
    key, old = members[at] if isinstance(value, dict) else (None, members[at])
    new = rng.choice([changed(rng, old, others), rng.choice(SCALARS), rng.choice(others)])
    entry = (rng.choice([key, text(rng, 9)]), new) if isinstance(value, dict) else new
    members = [*members[:at], entry, *members[rng.choice([at, at + 1, end]) :]]
    return type(value)(reversed(members) if move == 3 else members)


@pytest.mark.parametrize("seed", range(24))
def test_any_sequence_of_values_comes_back_exactly(seed, monkeypatch):
    rng, log = random.Random(seed), Log()
    monkeypatch.setattr(sharing, "INLINE_BYTES", 3000)
    if seed % 3 == 0:  # Numbers collide, and values are dropped early.
        monkeypatch.setattr(sharing, "_number", lambda parent, key: (parent + len(key)) % 3)
        monkeypatch.setattr(sharing, "_KEPT_BYTES", 20_000)
    values = [fresh(rng) for _ in range(3)]
    for _ in range(60):
        which, step = rng.randrange(3), rng.choice(["a", "b[1]", "b[2]"])
        value = changed(rng, values[which], values)
        values[which] = value = value if len(to_json(value)) < 40_000 else fresh(rng)
        spaced = Output(raw=json.dumps(value), parsed=value)
        facts = [
            sets(step, value=value, other=values[0]),
            f.ToolReturned(at=1, step=step, output=rng.choice([spaced, Output.of(value)])),
            f.RepetitionBegan(at=1, step=step, items=tuple(values)),
        ]
        log.add(rng.choice(facts))


def line(n):
    return f'Line {n} of the "log", with some more text to fill it\n'


GROWTH = {
    "a text": ("", lambda old, n: old + line(n)),
    "a text, at its start": ("", lambda old, n: line(n) + old),
    "a text of one line repeated": ("", lambda old, n: old + line(0)),
    "a window on a text": ("".join(map(line, range(-400, 0))), lambda o, n: o[55:] + line(n)),
    "a list": ([], lambda old, n: [*old, {"n": n, "text": line(n)}]),
    "a list, at its start": ([], lambda old, n: [line(n), *old]),
    "a window on a list": ([line(-n) for n in range(400)], lambda old, n: [*old[1:], line(n)]),
    "a map": ({}, lambda old, n: old | {f"key {n}": line(n)}),
    "a sorted map": ({}, lambda old, n: dict(sorted((old | {str(n * 7919 % 1009): n}).items()))),
    "a map with a counter": ({}, lambda old, n: {"count": n} | old | {"count": n, line(n): n}),
    "a list in a map": ({"all": []}, lambda old, n: {"n": n, "all": [*old["all"], line(n)]}),
}


@pytest.mark.parametrize(("value", "grow"), GROWTH.values(), ids=GROWTH)
def test_an_iteration_stores_what_it_adds_however_large_the_value_is(value, grow):
    log = Log()
    for n in range(600):
        value = grow(value, n)
    log.add(sets("add[599]", n=599, log=value))
    for n in range(600, 640):
        before, value = log.size, grow(value, n)
        log.add(sets(f"add[{n}]", n=n, log=value))
        assert n == 600 or log.size - before < 1200 < len(to_json(value)) / 4


@pytest.mark.parametrize(
    "body",
    ["".join(map(line, range(2000))), [{"n": n, "text": line(n)} for n in range(2000)]],
    ids=["text", "records"],
)
def test_a_value_is_stored_once_however_it_is_wrapped_and_is_read_as_one_object(body):
    log, nested = Log(), body
    first = log.add(f.RepetitionBegan(at=1, step="start", items=(body,))).items[0]
    for n in range(20):
        nested = {"level": n, "inside": nested}
        assert log.add(sets(f"set{n}", copy=body)).values["copy"] is first
        log.add(sets(f"nest{n}", nested=nested))
        log.add(f.Posted(at=1, step=f"say{n}", role="user", text=f"{n}: {Output.of(body).raw}."))
    assert log.size < len(to_json(body)) + 60 * 800


def test_an_answer_is_stored_once_for_its_text_and_its_json():
    log, body = Log(), [{"n": n, "text": line(n)} for n in range(2000)]
    log.add(f.ToolReturned(at=1, step="get", output=Output(raw=json.dumps(body), parsed=body)))
    assert log.size < len(to_json(json.dumps(body))) + 500


def test_a_decision_token_cannot_be_put_together_from_pieces_of_stored_values():
    log, token = Log(), new_decision_token()
    left, right = "a" * 2000 + token[:12], token[12:] + " z" * 1000
    log.add(sets(left=left, right=right))
    assert token not in log.add(sets(both=left + right)).values["both"]


class Sort(InlineBlock):
    items: Json

    def evaluate(self, scene):
        self.items["all"].sort()
        return Outcome(Output.of(self.items))


def test_a_plug_in_that_changes_its_settings_in_place_changes_no_kept_value(monkeypatch):
    catalog, log = {**installed_blocks(), "sort": Sort}, Log()
    monkeypatch.setattr(simulation, "installed_blocks", lambda: catalog)
    sort = {"type": "sort", "items": "{last_output_parsed}"}
    run = Simulation({"start": simulation.start("get"), "get": http(next="sort"), "sort": sort})
    run.returns("get", {"all": list(range(1000, 0, -1))})
    got, ordered = (log.add(fact).output for fact in run.log if fact.kind == "step_ended")
    assert (got.parsed["all"][0], ordered.parsed["all"][0]) == (1000, 1)


def test_a_value_at_the_limit_of_nesting_can_be_read_back():
    value = "x" * 2000
    for _ in range(150):
        value = [value]
    described, _ = describe(sets(deep=value), {})
    assert from_json(to_json([described.document]))
    Log().add(sets(deep=value))


def test_a_node_of_a_later_release_is_left_to_it():
    with pytest.raises(TooNew):
        Builder({}, []).fact({"fact": ["join", ["is", "a"], ["zipped", "b"]]})


@pytest.mark.parametrize("seed", range(10))
async def test_a_list_is_read_item_by_item_wherever_its_chunks_end(seed):
    rng = random.Random(seed)
    items = [{"at": fresh(rng)} for _ in range(seed)]
    content, step = to_json(items), rng.choice([1, 7, 5000])

    async def chunks(content):
        for start in range(0, len(content), step):
            yield content[start : start + step]

    assert to_json([item async for item, _ in objects_in(chunks(content))]) == content
    if items:
        with pytest.raises(json.JSONDecodeError):
            [item async for item, _ in objects_in(chunks(content[:-2]))]
