"""Where an `http` request goes, and whom it says it is from."""

from base64 import b64encode

import pytest
from aiohttp import BasicAuth, web

from sabar.runtime.formats.urls import as_written
from tests.support.user import ok

SIGNED = "/a%7Eb/%3a%2F~//c;v=1?sig=%7E%3A%2f%2B+&ids[]=1|2&empty&at=a:b"


def redirect(to, status=302):
    return web.Response(status=status, headers={"Location": to}, text="elsewhere")


@pytest.mark.parametrize("whole", [False, True])
async def test_a_url_is_sent_as_written(call, shop, whole):
    await call(shop.url * whole + SIGNED, url="{input}", query={"q": "é &"})
    assert shop.paths == [f"{SIGNED}&q=%C3%A9+%26"]


async def test_so_is_the_connections_address(call, shop):
    await call(base="/arn%3Aaws", url="/%7E")
    assert shop.paths == ["/arn%3Aaws/%7E"]


@pytest.mark.parametrize(
    ("location", "path"),
    [(SIGNED, SIGNED), ("{shop}" + SIGNED, SIGNED), ("%7E?%3A", "/%3A/%7E?%3A")],
)
async def test_so_is_a_redirects(call, shop, location, path):
    to = location.replace("{shop}", shop.url)
    shop.answer = lambda received: redirect(to) if len(shop.received) == 1 else {}
    await call(url="/%3A/first")
    assert shop.paths == ["/%3A/first", path]


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        (
            "https://Café.test:8443/é t?q=100% é#top",
            "https://xn--caf-dma.test:8443/%C3%A9%20t?q=100%25%20%C3%A9",
        ),
        (' https://[::1]/{"a"}\n', "https://[::1]/%7B%22a%22%7D"),
    ],
)
def test_only_what_no_url_may_hold_is_escaped(written, sent):
    assert str(as_written(written)) == sent


async def test_an_allowed_redirect_is_the_answer(call, shop):
    shop.answer = lambda _: redirect("/next")
    run = await call(allow_status=[302])
    assert (run["status"], run["last_output"], shop.paths) == ("succeeded", "elsewhere", ["/"])


async def test_a_post_to_an_address_that_moved_does_not_pass_as_a_get(call, shop):
    shop.answer = lambda received: redirect("/orders/", 301) if received.path == "/orders" else {}
    run = await call(method="POST", url="/orders", body={"id": 1})
    assert (run["status"], shop.paths) == ("failed", ["/orders"])
    assert "moved to /orders/" in run["error"]["message"]


async def test_a_username_means_basic_authentication_and_its_echo_is_scrubbed(call, shop):
    shop.answer = lambda received: {"saw": received.headers["authorization"]}
    run = await call(username="zoé", secret="pass:word")
    given = BasicAuth.decode(shop.received[0].headers["authorization"], "utf-8")
    assert (given.login, given.password) == ("zoé", "pass:word")
    assert b64encode("zoé:pass:word".encode()).decode()[-10:-2] not in run["last_output"]
    assert "[secret]" in run["last_output"]


@pytest.mark.parametrize(
    ("fields", "unused"),
    [
        ({"provider": "http", "username": "ann"}, []),
        ({"provider": "http", "username": "ann", "auth_header": "X-Key"}, ["`username`"]),
        ({"provider": "ollama", "username": "ann", "api": "responses"}, ["`username`", "`api`"]),
    ],
)
async def test_a_connection_warns_of_a_field_that_has_no_effect(user, shop, fields, unused):
    made = ok(
        await user.api.post("/connections", json={"name": "c", "base_url": shop.url} | fields)
    )
    assert [warning.split()[0] for warning in made["warnings"]] == unused


async def test_an_answer_with_nan_is_still_parsed(call, shop):
    shop.answer = lambda _: web.Response(text='{"mean": NaN, "rows": 3}')
    assert (await call())["last_output_parsed"] == {"mean": None, "rows": 3}
