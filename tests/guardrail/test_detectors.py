import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sabar.contracts.failures import SabarError
from sabar.contracts.guardrails import Checks
from sabar.runtime.detection.detectors.hits import time_limit
from sabar.runtime.detection.document import Document, replaced
from tests.guardrail import sample


def masked(text, **checks):
    document = Document(text)
    spans = document.settle(document.find(Checks(**checks)))
    return replaced(text, spans, [f"<{span.value.kind.upper()}_1>" for span in spans])


def test_the_tuning_sample_has_only_its_known_mistakes():
    counts, mistakes = sample.score("tuning")
    assert len(counts) == 7
    assert {text for _, _, text in mistakes} == {
        "::ffff:198.51.100.7",  # Its IPv4 part alone is masked.
        "198.51.100.7",
        "3105550148",
        "02 555 34 21",
        "03 12 25 38 44",
        "310-22-4470",
        "Winter2025!",
        "R00tPass9",
    }


@pytest.mark.parametrize(
    "text",
    [
        "at 1735689600, 1735689600123 or 2024-12-31T23:59:59.123456+01:00",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, or 9fceb02",
        "id 550e8400-e29b-41d4-a716-446655440000",
        "4111 1111 1111 1112 and 4111111111111112",
    ],
)
def test_look_alikes_are_not_flagged(text):
    assert masked(text, pii=True, secrets=True, urls=True) == text


@pytest.mark.parametrize(
    "address",
    ["awa(at)exemple.sn", "awa [point] diop [arobase] exemple [point] fr", "A.B {AT} x {DOT} org"],
)
def test_an_address_that_is_spelt_out_is_masked(address):
    ordinary = "Meet me at example.com (at) noon, or write to"
    assert masked(f"{ordinary} {address}.", pii=True) == f"{ordinary} <EMAIL_1>."


@pytest.mark.parametrize(
    ("keyword", "text", "result"),
    [
        ("remboursé", "REMBOURSE, Remboursé ou rembourse\u0301 ?", "K, K ou K ?"),
        ("cœur", "au COEUR du sujet", "au K du sujet"),
        ("straße", "STRASSE 5", "K 5"),
        ("istanbul", "İSTANBUL!", "K!"),
        ("возврат", "Хочу ВОЗВРАТ денег", "Хочу K денег"),  # noqa: RUF001
        ("οδός", "ΟΔΟΣ 3", "K 3"),
        ("退款", "我要退款谢谢", "我要K谢谢"),
        ("환불", "환불을 원해요", "K을 원해요"),
        ("استرداد", "أريد اِسْتِرْدَاد المال", "أريد K المال"),
        ("refund", "\uff52\uff45\uff46\uff55\uff4e\uff44, r\u0435fund, re\u200bfund", "K, K, K"),
        ("money back", "MONEY\n back, money-back", "K, K"),
        ("c++", "I like C++.", "I like K."),
        ("rembours*", "le remboursement", "le K"),
        ("refund", "refunded, nonrefund", "refunded, nonrefund"),
        ("cat", "éducation, caté", "éducation, caté"),
        ("cop", "\u0441\u043e\u0440", "\u0441\u043e\u0440"),
        ("パン", "バン", "バン"),
    ],
)
def test_keywords_match_as_a_reader_would(keyword, text, result):
    assert masked(text, keywords=[keyword]).replace("<KEYWORD_1>", "K") == result


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("https://acme.com/a, https://www.ACME.com:8443/b and acme.com.", None),
        ("https://docs.example/public/a?b=1", None),
        ("notes.txt, node.js, a@evil.com, e.g. 3.5", None),
        ("https://acme.com.evil.net/x", "U"),
        ("https://acme.com@evil.net", "U"),
        ("https://evil.net\\@acme.com", "U"),
        ("https://notacme.com", "U"),
        ("https://docs.example/public/../private", "U"),
        ("https://docs.example/publicity", "U"),
        ("Voir www.evil.zz/page. Ou evil.fr !", "Voir U. Ou U !"),
        ("[a](https://acme.com/a)![](https://evil.net/?q=1)", "[a](https://acme.com/a)![](U)"),
        ("[https://acme.com/](//evil.zz/x)", "[https://acme.com/](U)"),
        ("(https://evil.net/wiki/A_(b))", "(U)"),
    ],
)
def test_urls_outside_the_allow_list(text, result):
    found = masked(text, urls=["acme.com", "docs.example/public"])
    assert found.replace("<URL_1>", "U") == (result or text)


def test_patterns_take_their_names_and_anchor_on_json_values():
    text = '{"order": "A-12", "note": "été A-13", "n": 77}'
    patterns = {"order": r"^A-\d+$", "number": "77"}
    result = '{"order": "<ORDER_1>", "note": "été A-13", "n": "<NUMBER_1>"}'
    assert masked(text, patterns=patterns) == result


def test_a_pattern_that_would_backtrack_for_ever_ends():
    assert masked("a" * 100_000 + "!b", patterns=["(a+)+$", "b"]).endswith("a!<PATTERN1_1>")


def test_checks_stop_at_their_deadline():
    with pytest.raises(SabarError, match="did not finish in time"), time_limit(-1):
        Document("aaaa").find(Checks(patterns=["a*b|a"]))


def test_allowed_values_and_tokens_are_left_alone():
    text = "Help@Acme.com, <EMAIL_7>, email me@acme.com, password: <SECRET_2>"
    result = masked(text, pii=True, secrets=True, keywords="email", allow=["help@acme.com"])
    assert result == "Help@Acme.com, <EMAIL_7>, <KEYWORD_1> <EMAIL_1>, password: <SECRET_2>"


def test_escapes_and_invisible_signs_hide_nothing():
    inner = json.dumps({"text": "a\nzoé@exemple.fr"})
    text = json.dumps(
        {"zoe@exemple.fr": inner, "b": "06\xa012\xa034\xa056\xa078 z\u200boe&#64;x.fr"}
    )
    result = json.loads(masked(text, pii=True))
    assert result == {"<EMAIL_1>": '{"text": "a\\n<EMAIL_1>"}', "b": "<PHONE_1> <EMAIL_1>"}


_BITS = st.sampled_from(
    ["a@b.fr", "\\", '"', "\n", "é", "😀", "4111111111111111", "password: ", "http://x", "%40", "n"]
)
_TEXTS = st.lists(_BITS, max_size=6).map("".join)
_LEAVES = _TEXTS | st.integers() | st.none()
_JSON = st.recursive(
    _LEAVES, lambda each: st.lists(each) | st.dictionaries(_TEXTS, each), max_leaves=8
)


@settings(deadline=None, max_examples=150)
@given(st.lists(_JSON, max_size=3), st.booleans(), st.sampled_from([r"[^a]{3}", r"\d", "n", r"\W"]))
def test_masked_json_stays_json(value, escaped, pattern):
    text = json.dumps(value, ensure_ascii=escaped)
    result = json.loads(masked(text, pii=True, secrets=True, urls=True, patterns=[pattern]))
    assert [type(each) is dict for each in result] == [type(each) is dict for each in value]
