from types import SimpleNamespace

import pytest
from starlette.datastructures import Headers

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.runtime.hosting.spool import Spooled
from sabar.runtime.runs.trigger_events import PendingFiles
from sabar_trigger.push.payloads import read_payload, stored_headers

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=cut"
PARTS = (
    b'--cut\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n'
    b'--cut\r\nContent-Disposition: form-data; name="a"\r\n\r\ncaf\xc3\xa9\r\n'
    b"--cut--\r\n"
)
LATIN_XML = '<?xml version="1.0" encoding="ISO-8859-1"?><ville>Thiès</ville>'


def part(header, content):
    start = b'--cut\r\nContent-Disposition: form-data; name="a"\r\n'
    return start + header + b"\r\n\r\n" + content + b"\r\n--cut--\r\n"


async def read(kind, content):
    headers, files = Headers({"content-type": kind} if kind else {}), PendingFiles()
    body = await read_payload(headers, Spooled.of(content), Limits(), files)
    return SimpleNamespace(body=body, files=files.by_id)


@pytest.mark.parametrize(
    ("kind", "content", "body"),
    [
        (JSON, b'{"a": [1, null]}', {"a": [1, None]}),
        (JSON, b'\xef\xbb\xbf{"a": 1}\r\n', {"a": 1}),
        (JSON, b"", None),
        (JSON, b" \n", None),
        (JSON, b"0", 0),
        ("Application/JSON ; Charset=UTF-8", b'"caf\xc3\xa9"', "café"),
        (f"{JSON}; charset=utf-16", '{"a": "é"}'.encode("utf-16"), {"a": "é"}),
        (f"{JSON}; charset=", b'{"a": 1}', {"a": 1}),
        (f"{JSON}; charset=utf8mb4", b'{"a": "\xc3\xa9"}', {"a": "é"}),
        ("application/vnd.github+json", b'{"a": 1}', {"a": 1}),
        ("application/vnd.acme.order", b"id: 7", "id: 7"),
        ("application/x-ndjson", b'{"a": 1}\n{"a": 2}\n', '{"a": 1}\n{"a": 2}\n'),
        ("application/xml", b"<a>1</a>", "<a>1</a>"),
        (None, b"", None),
        (None, b"hello", "hello"),
        (None, b'{"a": 1}', {"a": 1}),
        ("text/plain", b"[urgent] call back", "[urgent] call back"),
        ("text/plain", b"42", "42"),
        ('text/plain; charset="ISO-8859-1"', b"caf\xe9", "café"),
        ("text/plain; charset=shift_jis", "注文".encode("shift_jis"), "注文"),
        ("text/plain; charset=unicode_escape", rb"a\nb", r"a\nb"),
        ("text/plain; charset=utf-7", b"+2AA-", "+2AA-"),
        ("text/plain; charset=punycode", b"caf-dma", "caf-dma"),
        (FORM, b"a=1&b=x+y%26z&a=2&c=", {"a": ["1", "2"], "b": "x y&z", "c": ""}),
        (f"{FORM}; charset=windows-1252", b"price=5%80", {"price": "5€"}),
        (FORM, b'{"url": "/?a=1"}', {"url": "/?a=1"}),
        (FORM, b"just words", "just words"),
        (FORM, b'<a b="1"/>', '<a b="1"/>'),
        (FORM, b"name=caf%E9&price=5%80", {"name": "café", "price": "5€"}),
        (FORM, b"a=caf\xc3\xa9&b=caf%C3%A9", {"a": "café", "b": "café"}),
        (FORM, b"_charset_=koi8-r&a=%C4%C1", {"_charset_": "koi8-r", "a": "да"}),
        ("text/plain", b"caf\xe9", "café"),
        ("application/xml", LATIN_XML.encode("latin-1"), LATIN_XML),
        (JSON, b'"caf\xe9"', "café"),
        (JSON, b'["Ren\xc3\xa9e", "caf\xc3", "Zo\xe9"]', ["Renée", "cafÃ", "Zoé"]),
        (JSON, b'{"a": NaN, "b": 1}', {"a": None, "b": 1}),
        (JSON, b'{"a": "cut \\ud83d", "b": 1}', {"a": "cut \ufffd", "b": 1}),
        (f"{JSON}; charset=utf-8", b'["\xc3\xa9", "\xf0\x9f"]', ["é", "\ufffd"]),
        (MULTIPART, PARTS.replace(b"\xc3\xa9", b"\xe9 \x80"), {"a": ["1", "café €"]}),
        (MULTIPART, part(b"Content-Type: text/plain; charset=koi8-r", b"\xc4\xc1"), {"a": "да"}),
        (MULTIPART, PARTS, {"a": ["1", "café"]}),
        (MULTIPART, PARTS.rstrip(), {"a": ["1", "café"]}),
        (MULTIPART, b"--cut--\r\n", {}),
    ],
)
async def test_a_body_is_read_as_its_sender_meant_it(kind, content, body):
    payload = await read(kind, content)
    assert (payload.body, payload.files) == (body, {})


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("image/png", b"\x89PNG\r\n\x1a\n"),
        (None, b"\xff\x00"),
        ("application/pdf", b"%PDF-1.4 only ASCII"),
        ("application/octet-stream", b"caf\xe9"),
        ("application/octet-stream", b"\x00\x01"),
        ("text/plain", b"%PDF-1.7\n%\xe2\xe3"),
        (FORM, b"\xff\xd8\xff\xe0\x00\x10JFIF=a"),
    ],
)
async def test_a_body_that_is_not_text_is_kept_whole_as_a_file(kind, content):
    payload = await read(kind, content)
    assert payload.files[payload.body["file"]].content == content


@pytest.mark.parametrize(
    ("kind", "content", "code"),
    [
        (JSON, b'{"a": ', "malformed_json"),
        (JSON, b'{"a": NaN, ', "malformed_json"),
        (JSON, b"[" * 101 + b"]" * 101, "limit_exceeded"),
        (JSON, b"[" * 5000, "limit_exceeded"),
        ("multipart/form-data", PARTS, "malformed_body"),
        (MULTIPART, b"no parts here", "malformed_body"),
        (MULTIPART, PARTS[:-12], "malformed_body"),
        (MULTIPART, PARTS[:20], "malformed_body"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_body_that_cannot_be_read_whole_is_refused(kind, content, code):
    with pytest.raises(SabarError) as caught:
        await read(kind, content)
    assert caught.value.failure.code == code


@pytest.mark.parametrize("field", [b"a=%E9&", b"a=%C3%A9&"])
async def test_a_huge_form_is_read_in_its_charset_too(field):
    assert (await read(FORM, field * 10_001)).body == {"a": ["é"] * 10_001}


async def test_a_binary_part_without_a_file_name_is_a_file_too():
    payload = await read(MULTIPART, part(b"Content-Type: image/png", b"\x89PNG\x00"))
    assert payload.files[payload.body["a"]["file"]].content == b"\x89PNG\x00"


def test_a_header_keeps_its_accents():
    headers = Headers(raw=[(b"x-name", "Zoé".encode()), (b"x-town", b"Thi\xe8s")])
    assert stored_headers(headers) == {"x-name": "Zoé", "x-town": "Thiès"}


def test_headers_that_carry_credentials_are_left_out():
    credentials = (
        "authorization proxy-authorization cookie x-api-key apikey x-auth x-gitlab-token "
        "x-hub-signature-256 stripe-signature x-shopify-hmac-sha256 x-webhook-secret "
        "x-webhook-key x-app-key x-functions-key cf-access-jwt-assertion"
    )
    others = "x-github-event x-event-key idempotency-key webhook-id x-author x-session-id"
    headers = Headers(dict.fromkeys(f"{credentials} {others}".split(), "x"))
    assert " ".join(stored_headers(headers)) == others
