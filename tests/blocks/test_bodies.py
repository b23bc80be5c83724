"""Bodies as `http` and `respond` write them, without a server."""

import json
from html import unescape
from types import SimpleNamespace
from urllib.parse import parse_qsl
from xml.etree import ElementTree

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from sabar.blocks.catalog import installed_blocks
from sabar.blocks.http import Http
from sabar.blocks.respond import Respond
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.web import HttpResponse
from sabar.engine.definition import source
from sabar.engine.expressions.placeholders import Renderer, dig
from sabar.engine.validation import validate
from tests.support.flows import one_step
from tests.support.user import workflow

JSON = {"Content-Type": "application/json"}
XML = {"content-type": "application/soap+xml"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
AWKWARD = st.text(st.characters(codec="utf-8") | st.sampled_from("\"\\<>&]'{}[,\n\r"), max_size=12)
quick = settings(max_examples=150, deadline=None, database=None)


def filled(block, value, written):
    renderer = Renderer(lambda _, path: dig(value, path), Limits())
    return block.model_validate(renderer.settings(block, written))


async def sent(value, **written):
    requests = []

    async def http(request):
        requests.append(request)
        return HttpResponse(200, "")

    block = filled(Http, value, {"url": "https://shop.test", "method": "POST"} | written)
    await block.run(SimpleNamespace(http=http, limits=Limits()))
    return requests[0]


def answered(value, **written):
    return filled(Respond, value, written).evaluate(None).response.body


def warnings(**node):
    report = validate(
        source.read(json.dumps(workflow(one_step(**node))), Limits()), installed_blocks(), Limits()
    )
    assert report.errors == []
    return {each.setting: each.message for each in report.warnings}


@seed(3)
@quick
@given(AWKWARD, st.sampled_from([JSON, {}]))
def test_any_text_stays_one_string_in_json(text, headers):
    body = '{"summary": "say \\"{input}\\"", "{input}!": [1, "{input}"]}'
    expected = {"summary": f'say "{text}"', f"{text}!": [1, text]}
    assert json.loads(answered(text, body=body, headers=headers)) == expected


@seed(3)
@quick
@given(AWKWARD)
def test_no_text_outside_quotes_adds_a_field(text):
    parsed = json.loads(answered(text, body='{"a": {input}, "b": [{input}], "c": 1}', headers=JSON))
    assert list(parsed) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("value", "meant"),
    [
        (2, 2),
        ("2", 2),
        (None, None),
        ({"a": "é"}, {"a": "é"}),
        ('{"a": 1}', {"a": 1}),
        ("no", "no"),
    ],
)
def test_a_value_outside_quotes_is_json(value, meant):
    assert json.loads(answered(value, body='{"v": {input}}', headers=JSON)) == {"v": meant}


@seed(3)
@quick
@given(st.text(st.sampled_from("a é<>&]\"'\n\t!["), max_size=8), st.sampled_from([XML, {}]))
def test_any_text_stays_text_in_xml(text, headers):
    body = '<o n="{input}"><a>{input}</a><b><![CDATA[<]{input}]>]]></b><c>{input}</c></o>'
    root = ElementTree.fromstring(answered(text, body=body, headers=headers))
    read = [root.get("n"), *(each.text or "" for each in root)]
    assert read == [text, text, f"<]{text}]>", text]


def test_quoted_values_stay_escaped_beside_a_piece_of_json():
    given = {"name": '", "admin": "', "more": ', "b": 2'}
    text = answered(given, body='{"name": "{input.name}"{input.more}}', headers=JSON)
    assert json.loads(text) == {"name": given["name"], "b": 2}


@pytest.mark.parametrize("value", ["many", '1, "paid": true, "fee": 0'])
def test_a_value_that_breaks_the_json_around_it_fails_the_step(value):
    with pytest.raises(SabarError, match="the body is not JSON"):
        answered(value, body='{"amount": {input}.00}', headers=JSON)


def test_a_character_that_xml_lacks_fails_the_step():
    with pytest.raises(SabarError, match=r"U\+0007"):
        answered("ring\a", body="<a>{input}</a>", headers=XML)


def test_a_value_stays_text_in_a_page():
    page = answered("<b>&", body="<p>{input}</p>", headers={"Content-Type": "text/html"})
    assert (page.count("<"), unescape(page)) == (2, "<p><b>&</p>")


@pytest.mark.parametrize(
    ("written", "value", "text"),
    [
        ({"body": 'He said "{input}"'}, '"&', 'He said ""&"'),
        ({"body": "[{input}]"}, "urgent", "[urgent]"),
        ({"body": "<@{input}> hello"}, "a&b", "<@a&b> hello"),
        ({"body": "<a>{input}</a>", "headers": XML, "escape": "none"}, "<b/>", "<a><b/></a>"),
        ({"body": "{input}", "headers": XML}, "<a>&amp;</a>", "<a>&amp;</a>"),
        ({"body": "{input}", "headers": JSON}, '{"a": 1}', '{"a": 1}'),
        ({"body": "{input}", "headers": JSON}, 'a "word"', r'"a \"word\""'),
        # YAML's `|` ends the text with a line break.
        ({"body": "{input}\n", "headers": XML}, "<a>&amp;</a>", "<a>&amp;</a>\n"),
        ({"body": " {input}\n", "headers": FORM}, "a=1&b=2", " a=1&b=2\n"),
        ({"body": "{input}\n", "headers": JSON}, "word", '"word"\n'),
        ({"body": "{input} {input}\n", "headers": XML}, "&", "&amp; &amp;\n"),
        ({"body": '{"a": 1, {input}}', "headers": JSON}, '"b": 2', '{"a": 1, "b": 2}'),
        ({"body": '{"a": 1{input}}', "headers": JSON}, "", '{"a": 1}'),
        ({"body": '["{input}", 12.{input}]', "headers": JSON}, "05", '["05", 12.05]'),
        ({"body": '{"ids": [{input}]}', "headers": JSON}, "1, 2", '{"ids": [1, 2]}'),
        ({"body": "a={input}&b=1", "headers": FORM}, "x&y=+", "a=x%26y%3D%2B&b=1"),
        ({"body": {"a": "{input}", "b": [1, 2]}, "headers": FORM}, "é&", "a=%C3%A9%26&b=1&b=2"),
        (
            {"body": [{"a": 1}, "b"], "headers": {"content-type": "application/x-ndjson"}},
            0,
            '{"a":1}\n"b"\n',
        ),
        (
            {"body": '"{input}"', "headers": {"content-type": "{input}"}},
            "a/b+json; c=\\",
            r'"a/b+json; c=\\"',
        ),
        ({"body": {"{input}": 1, "{state}": 2}}, "key", '{"key":1,"{state}":2}'),
    ],
)
async def test_both_blocks_write_the_body_that_its_type_calls_for(written, value, text):
    assert (await sent(value, **written)).body.decode() == text
    assert answered(value, **written) == text


async def test_json_typed_inside_a_field_is_escaped_too():
    typed = {"payload": '{"text": "{input}"}'}
    form, body = await sent('"', form=typed, query=typed), await sent('"', body=typed)
    texts = [dict(parse_qsl(form.body.decode())), dict(form.query), json.loads(body.body)]
    assert [json.loads(each["payload"]) for each in texts] == [{"text": '"'}] * 3


NESTED = {"metadata": {"order": "{input}"}, "tags": ["a"], "items": [{"id": 1, "note": None}]}


@pytest.mark.parametrize(
    ("nested", "pairs"),
    [
        ("brackets", [("metadata[order]", "7"), ("tags[]", "a"), ("items[0][id]", "1")]),
        ("json", [("metadata", '{"order":7}'), ("tags", "a"), ("items", '{"id":1,"note":null}')]),
        (None, [("metadata", '{"order":7}'), ("tags", "a"), ("items", '{"id":1,"note":null}')]),
    ],
)
async def test_a_nested_form_or_query_goes_as_the_setting_says(nested, pairs):
    request = await sent(7, form=NESTED, query=NESTED, nested=nested)
    assert parse_qsl(request.body.decode()) == list(request.query) == pairs


async def test_placeholders_in_keys_are_filled_in():
    request = await sent("A", form={"item[{input}]": 1}, headers={"X-{input}": "1"})
    assert (parse_qsl(request.body.decode()), request.headers["x-a"]) == ([("item[A]", "1")], "1")


async def test_two_keys_that_become_one_fail_the_step():
    with pytest.raises(SabarError, match="'a' twice"):
        await sent("a", body={"{input}": 1, "a": 2})


LATIN_XML = '<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>'


@pytest.mark.parametrize(
    ("written", "content"),
    [
        ({"body": "é", "headers": {"content-type": "text/csv; charset=latin1"}}, b"\xe9"),
        ({"body": LATIN_XML, "headers": XML}, LATIN_XML.encode("latin-1")),
        ({"body": LATIN_XML}, LATIN_XML.encode()),
        (
            {"body": "<a>ł€é</a>", "headers": {"content-type": "text/xml; charset=latin1"}},
            b"<a>&#322;&#8364;\xe9</a>",
        ),
        (
            {
                "form": {"a": "é"},
                "headers": {"content-type": f"{FORM['Content-Type']}; charset=latin1"},
            },
            b"a=%E9",
        ),
    ],
)
async def test_a_body_is_in_the_charset_that_it_names(written, content):
    assert (await sent(None, **written)).body == content


async def test_a_character_that_the_charset_lacks_fails_the_step():
    with pytest.raises(SabarError, match="'ł'"):
        await sent("ł", body="{input}", headers={"content-type": "text/plain; charset=latin1"})


@pytest.mark.parametrize(
    ("written", "setting", "said", "remedy"),
    [
        ({"form": {"a": {"b": 1}}}, "form.a", "nested: brackets", {"nested": "json"}),
        ({"query": {"a": [{"b": 1}]}}, "query.a", "nested: brackets", {"nested": "brackets"}),
        ({"body": {"a": {"b": 1}}, "headers": FORM}, "body.a", "a[…]", {"nested": "brackets"}),
        ({"body": '{"a": "{input}", "b": {input.b}}'}, "body", "text/plain", {"headers": JSON}),
        ({"body": {"a": 1}, "headers": XML}, "body", "XML", {"body": "<a/>"}),
        ({"body": {"a": "{event.attachments.0}"}}, "body", "descriptor", {"files_as": "base64"}),
        ({"form": {"{outputs.no.raw}": 1}}, "form.{outputs.no.raw}", "'no'", {"form": {}}),
        ({"form": {"a": 1}, "headers": JSON}, "form", "application/json", {"headers": {}}),
    ],
)
def test_a_doubtful_body_gets_a_warning_until_it_is_settled(written, setting, said, remedy):
    node = {"type": "http", "url": "https://shop.test", "method": "POST"} | written
    assert said in warnings(**node)[setting]
    assert warnings(**node | remedy) == {}


@pytest.mark.parametrize("charset", ["ISO-8859-1", "US-ASCII", "windows-1252", "UTF-8"])
async def test_an_xml_parser_reads_back_what_its_charset_lacks(charset):
    text = "l\u2019œuf à 2 €, ł]"
    head = f'<?xml version="1.0" encoding="{charset}"?>'
    body = head + "<o><a>{input}</a><b><![CDATA[<{input}]]></b></o>"
    root = ElementTree.fromstring((await sent(text, body=body, headers=XML)).body)
    assert [each.text for each in root] == [text, f"<{text}"]
