import json

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from sabar.contracts.failures import SabarError
from sabar.contracts.lenient_json import parse_lenient_json
from sabar.contracts.limits import Limits
from sabar.contracts.values import as_text


def parse(text):
    return parse_lenient_json(text, Limits(), "It")


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("NaN", None),
        ("-Infinity", None),
        ("1e999", "1e999"),
        (r'"cut \ud83d"', "cut \ufffd"),
        (r'"\ude00\ud83d\ude00"', "\ufffd😀"),
        (r'"\\ud83d NaN \q"', r"\ud83d NaN \q"),
        ('"two\nlines\tand\x00"', "two\nlines\tand\x00"),
        (r'"C:\Users\x"', r"C:\Users\x"),
        (r'"l\'été"', "l'été"),
    ],
)
def test_a_flaw_in_one_value_leaves_the_others_whole(written, value):
    parsed = parse(f'{{"a": {written}, "id": {2**70}, "name": "Zo\\u00e9", "sum": 0.1}}')
    assert parsed == {"a": value, "id": 2**70, "name": "Zoé", "sum": 0.1}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("NaN", "malformed_json"),
        ('{"a": NaN', "malformed_json"),
        ('{"a": "say "hi""}', "malformed_json"),
        ("[NaN, " + "[" * 101 + "]" * 102, "limit_exceeded"),
        ("[NaN, " + "[" * 100_000, "limit_exceeded"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_surely_is_refused(text, code):
    with pytest.raises(SabarError) as caught:
        parse(text)
    assert caught.value.failure.code == code


@seed(5)
@settings(max_examples=200, deadline=None, database=None)
@given(st.text(), st.text(st.characters(categories=["Cs"]) | st.sampled_from('\\"ud8'), max_size=9))
def test_a_sound_string_is_untouched_beside_any_flawed_one(sound, flawed):
    parsed = parse(json.dumps([float("nan"), flawed, sound]))
    assert (parsed[0], parsed[2]) == (None, sound)
    assert json.loads(as_text(parsed)) == parsed
