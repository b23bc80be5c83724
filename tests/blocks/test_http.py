import gzip
import json
from urllib.parse import parse_qsl

import pytest
from aiohttp import web

from sabar.contracts.limits import MB
from tests.support.tools import ToolServer

AWKWARD = "a/b?c=d&e#f +%41é;"


def redirect(to, status=302):
    return web.Response(status=status, headers={"Location": to})


async def test_a_value_stays_data_in_the_path_the_query_and_a_form(call, shop):
    values = {"x": ["{input}", 2, True], "none": None}
    await call(AWKWARD, method="POST", url="/o/{input}/z?q={input}", query=values, form=values)
    [received] = shop.received
    pairs = [("x", AWKWARD), ("x", "2"), ("x", "true")]
    assert received.request.url.parts == ("/", "o", AWKWARD, "z")
    assert list(received.request.query.items()) == [("q", AWKWARD), *pairs]
    assert parse_qsl(received.body.decode()) == pairs


@pytest.mark.parametrize(
    ("url", "path"),
    [("a", "/v1/a"), ("/a/", "/v1/a/"), ("/", "/v1/"), ("", "/v1"), ("?a=1", "/v1?a=1")],
)
async def test_a_url_goes_under_the_connection_s_path(call, shop, url, path):
    await call(base="/v1", url=url)
    assert shop.paths == [path]


@pytest.mark.parametrize(
    ("settings", "value", "code"),
    [
        ({"url": "/orders/{input}/notes"}, "..", "invalid_url"),
        ({"url": "/orders/{input.id}/?x=1", "method": "DELETE"}, {"id": ""}, "invalid_url"),
        ({"url": "/orders/{input.id}", "method": "put"}, {"id": None}, "invalid_url"),
        ({"url": "{input}"}, "/orders/%2e%2E/keys", "invalid_url"),
        ({"url": "{input}"}, "http://[", "invalid_url"),
        ({"headers": {"X-Note": "{input}"}}, "a\r\nX-Admin: 1", "invalid_header"),
        ({"headers": {"Host": "{input}"}}, "other", "invalid_header"),
    ],
)
async def test_a_value_that_would_change_the_request_is_refused(call, shop, settings, value, code):
    assert ((await call(value, **settings))["error"]["code"], shop.received) == (code, [])


async def test_a_whole_url_must_share_the_connection_s_origin(call, user, shop):
    assert (await call(f"{shop.url}/o/1?a=b", url="{input}"))["last_output_parsed"]["id"] == "1"
    async with ToolServer() as other:
        for url in (other.url, other.url.removeprefix("http:")):
            assert (await user.run(url))["error"]["code"] == "invalid_url"
        assert other.received == []


async def test_a_json_body_keeps_its_types(call, shop):
    await call({"n": 2**70, "s": 'é"'}, method="PUT", body={"order": "{input}"})
    assert json.loads(shop.received[0].body) == {"order": {"n": 2**70, "s": 'é"'}}
    assert shop.received[0].headers["content-type"] == "application/json"


@pytest.mark.parametrize(("allowed", "status"), [([], "failed"), ([404], "succeeded")])
async def test_a_status_outside_2xx_fails_unless_allowed(call, shop, allowed, status):
    shop.answer = lambda _: web.Response(status=404, text="no such order")
    run = await call(allow_status=allowed)
    assert run["status"] == status
    assert "no such order" in (run["error"]["message"] if run["error"] else run["last_output"])


@pytest.mark.parametrize(
    ("status", "method", "body"), [(302, "GET", b""), (303, "GET", b""), (307, "POST", b"x")]
)
async def test_a_redirect_keeps_the_body_only_if_it_says_so(call, shop, status, method, body):
    shop.answer = lambda received: redirect("next", status) if received.path == "/a/b" else {}
    await call(method="POST", url="/a/b", body="x", secret="shop secret")
    last = shop.received[-1]
    assert (last.path, last.method, last.body) == ("/a/next", method, body)
    assert last.headers["authorization"] == "Bearer shop secret"


@pytest.mark.parametrize(("hops", "code"), [(5, None), (6, "too_many_redirects")])
async def test_five_redirects_are_followed_and_no_more(call, shop, hops, code):
    shop.answer = lambda _: redirect("/") if len(shop.received) <= hops else {}
    error = (await call())["error"]
    assert (error and error["code"], len(shop.received)) == (code, 6)


@pytest.mark.parametrize(("method", "status"), [("GET", "failed"), ("PUT", "waiting")])
async def test_an_allowance_does_not_follow_a_redirect(call, shop, method, status):
    async with ToolServer() as other:
        shop.answer = lambda _: redirect(other.url)
        run = await call(method=method)
    assert (run["status"], other.received) == (status, [])
    assert "egress policy refuses" in (run["error"] or run["awaiting"][0])["message"]


async def test_a_secret_that_the_server_escapes_is_not_in_the_parsed_result(call, shop):
    shop.answer = lambda _: web.Response(text=r'{"key": "c2Vj\u002BcmV0\/\u003d"}')
    assert (await call(secret="c2Vj+cmV0/="))["last_output_parsed"] == {"key": "[secret]"}


@pytest.mark.parametrize(
    ("kind", "content", "text"),
    [
        ("text/plain; charset=ISO-8859-1", b"caf\xe9", "café"),
        ("application/json", b'\xef\xbb\xbf"caf\xc3\xa9"', '"café"'),
        ("text/plain; charset=utf-16", "café".encode("utf-16"), "café"),
        ("text/plain; charset=utf-16", "café".encode("utf-16-le"), "café"),
        ("text/plain; charset=nonsense", b"caf\xc3\xa9", "café"),
        ("text/plain; charset=base64", b"caf\xc3\xa9", "café"),
        ("text/plain; charset=utf-7", b"+2AA-", "+2AA-"),
        ("text/csv", b"Zo\xe9;5 \x80", "Zoé;5 €"),
        ("text/html", b"<meta charset=koi8-r>\xc4\xc1", "<meta charset=koi8-r>да"),
        ("application/octet-stream", b"caf\xc3\xa9", "café"),
    ],
)
async def test_a_response_is_read_in_its_charset(call, shop, kind, content, text):
    shop.answer = lambda _: web.Response(body=content, headers={"Content-Type": kind})
    run = await call()
    assert (run["error"], run["last_output"]) == (None, text)


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_a_result_of_2_mb_arrives_whole(call, shop, method):
    shop.answer = lambda _: {"text": "x" * 2 * MB}
    assert len((await call(method=method))["last_output_parsed"]["text"]) == 2 * MB


@pytest.mark.parametrize(("missing", "code"), [(0, None), (20, "connection_lost")])
async def test_a_compressed_answer_arrives_whole_or_not_at_all(call, shop, missing, code):
    rows = "".join(f"{n};row\n" for n in range(500))
    content = gzip.compress(rows.encode())
    shop.answer = lambda _: web.Response(
        body=content[: len(content) - missing], headers={"Content-Encoding": "gzip"}
    )
    run = await call()
    assert (run["error"] and run["error"]["code"], run["last_output"] == rows) == (code, not code)


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
async def test_a_result_of_17_mb_is_refused_once_with_the_limit_named(call, shop, encoding):
    content = b"x" * 17 * MB
    content = gzip.compress(content) if encoding == "gzip" else content
    shop.answer = lambda _: web.Response(body=content, headers={"Content-Encoding": encoding})
    error = (await call(retry={"times": 2, "delay": 0}))["error"]
    assert (error["code"], len(shop.received)) == ("too_large", 1)
    assert "SABAR_MAX_VALUE_BYTES" in error["message"]
