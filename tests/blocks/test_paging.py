"""`paginate` and `fail_when`, with the executor's own context and a server on loopback."""

import json
from urllib.parse import parse_qsl

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from sabar.blocks.http import Http
from sabar.blocks.page_fields import field_at, next_link
from sabar.contracts.failures import Interrupted, SabarError
from sabar.contracts.limits import Limits
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar_tool_executor.action_context import CallActionContext
from sabar_tool_executor.traffic import CallTraffic
from tests.blocks.test_http_redirects import LoopbackAsPublic, allowed
from tests.support.flows import one_step
from tests.support.tools import ToolServer
from tests.support.user import ok

ITEMS = list(range(1, 6))
LINK = {"by": "link"}
CURSOR = {"by": "cursor", "items": "data", "next": "meta.next"}


@pytest.fixture
def fetch(shop):
    async def run(paginate=None, *, key=None, limits=None, egress=Egress, **settings):
        settings = {"connection": "shop", "url": "/items", "paginate": paginate} | settings
        unused = dict.fromkeys(("files", "sandbox", "search", "kept", "pool", "descriptions"))
        world = CallActionContext(
            limits=limits or Limits(),
            egress=egress(),
            connections={"shop": Credentials(allowed(shop.url + "/v1"), "s3cret")},
            idempotency_key=key,
            org="shop",
            command=None,
            channels=None,
            traffic=CallTraffic(None, "shop"),
            **unused,
        )
        try:
            return await Http.model_validate(settings).run(world)
        except SabarError as error:
            return error
        finally:
            await world.egress.close()

    return run


def in_turn(*answers):
    remaining = iter(answers)
    return lambda _: next(remaining)


def linked(items, to):
    return web.json_response(items, headers={"Link": f'<{to}>; rel="next"'})


def page(items, cursor=None):
    return {"data": items, "meta": {"next": cursor}}


def busy(after="0"):
    return web.Response(status=429, headers={"Retry-After": after})


async def test_links_are_followed_as_written_with_the_secret(fetch, shop):
    shop.answer = in_turn(
        linked([1, 2], f"{shop.url}/v1/items?p=a%2Cb"),
        linked([], "/v1/x?p=3"),
        linked([3], "?p=4"),
        [4],
    )
    output = await fetch(LINK, query={"size": 2})
    assert shop.paths == ["/v1/items?size=2", "/v1/items?p=a%2Cb", "/v1/x?p=3", "/v1/x?p=4"]
    assert {each.headers["authorization"] for each in shop.received} == {"Bearer s3cret"}
    assert (output.parsed, output.raw, output.paging.pages) == ([1, 2, 3, 4], "[1,2,3,4]", 4)


async def test_a_link_may_be_in_a_field_whose_name_holds_a_dot(fetch, shop):
    first = {"value": [1], "@odata.nextLink": f"{shop.url}/v1/items?skip=1"}
    shop.answer = in_turn(first, {"value": [2], "@odata.deltaLink": "later"})
    output = await fetch({"by": "link", "items": "value", "next": "@odata.nextLink"})
    assert (output.parsed, output.paging.last) == ([1, 2], {"@odata.deltaLink": "later"})


async def test_a_connection_follows_no_link_to_another_origin(fetch, shop):
    async with ToolServer() as other:
        shop.answer = lambda _: linked([1], other.url)
        failure = (await fetch(LINK)).failure
        assert (failure.code, other.received) == ("invalid_url", [])
        assert failure.message.startswith("On page 2: ")


async def test_the_authors_headers_stay_with_their_origin(fetch, shop):
    async with ToolServer(lambda _: linked([2], f"{shop.url}/back")) as other:
        shop.answer = in_turn(linked([1], other.url), [3])
        settings = {"connection": None, "url": shop.url, "headers": {"X-Key": "mine"}}
        output = await fetch(LINK, egress=LoopbackAsPublic, **settings)
    assert output.parsed == [1, 2, 3]
    keys = [each.headers.get("x-key") for each in (*shop.received, *other.received)]
    assert keys == ["mine", None, None]


async def test_a_cursor_takes_the_place_of_the_authors_own(fetch, shop):
    shop.answer = in_turn(page([1], "a&b"), page([], 7), page([2], ""))
    assert (await fetch(CURSOR, url="/items?cursor=0&q=%2f")).parsed == [1, 2]
    queries = [path.partition("?")[2] for path in shop.paths]
    assert queries == ["cursor=0&q=%2f", "q=%2f&cursor=a%26b", "q=%2f&cursor=7"]


async def test_a_cursor_may_be_the_last_items_id_or_a_header(fetch, shop):
    pages = [{"data": [{"id": n}], "has_more": n < 2} for n in (1, 2)]
    shop.answer = in_turn(*pages, web.json_response([1], headers={"X-Next": "k"}), [2])
    await fetch(CURSOR | {"next": "data[-1].id", "more": "has_more", "param": "after"})
    await fetch({"by": "cursor", "next_header": "X-Next"})
    assert shop.paths == ["/v1/items", "/v1/items?after=1", "/v1/items", "/v1/items?cursor=k"]


async def test_a_cursor_goes_in_a_json_body_or_a_form(fetch, shop):
    shop.answer = in_turn(*[page([1], "c"), page([2])] * 2)
    how = CURSOR | {"send_in": "body"}
    await fetch(how | {"param": "variables.after"}, method="POST", body={"query": "é"})
    await fetch(how, method="POST", form={"q": "a b"})
    assert json.loads(shop.received[1].body) == {"query": "é", "variables": {"after": "c"}}
    assert parse_qsl(shop.received[3].body.decode()) == [("q", "a b"), ("cursor", "c")]


@pytest.mark.parametrize(
    ("by", "query", "start_of", "asked"),
    [
        ("page", {}, lambda n: 2 * n - 2, [1, 2, 3, 4]),
        ("page", {"page": 0}, lambda n: 2 * n, [0, 1, 2, 3]),
        ("offset", {}, lambda n: n, [0, 2, 4, 5]),
    ],
)
async def test_numbers_go_on_until_an_empty_page(fetch, shop, by, query, start_of, asked):
    shop.answer = lambda seen: ITEMS[start_of(int(seen.request.query[by])) :][:2]
    assert (await fetch({"by": by}, query=query)).parsed == ITEMS
    assert [int(each.request.query[by]) for each in shop.received] == asked


@pytest.mark.parametrize(
    ("how", "answers", "settings", "items"),
    [
        (CURSOR, [{"estimate": 0}], {}, []),
        (CURSOR, [page([1], "a"), page([], "a")], {}, [1]),
        ({"by": "page"}, [[1], 404], {"allow_status": [404]}, [1]),
        ({"by": "page"}, [[1], 204], {}, [1]),
        ({"by": "page", "items": "data", "more": "meta.next"}, [page([], 2), page([1])], {}, [1]),
    ],
)
async def test_each_way_in_which_a_list_ends(fetch, shop, how, answers, settings, items):
    shop.answer = in_turn(*(web.Response(status=a) if type(a) is int else a for a in answers))
    assert ((await fetch(how, **settings)).parsed, len(shop.received)) == (items, len(answers))


@pytest.mark.parametrize(
    ("how", "answers", "code", "words"),
    [
        (CURSOR, [page([1], "a"), page([2], "b"), page([3], "a")], "paging_loop", "Page 3"),
        ({"by": "page"}, [[1], [1]], "paging_loop", "Check `param`"),
        (CURSOR | {"max_pages": 2}, [page([1], "a"), page([2], "b")], "limit_exceeded", "2 pages"),
        (CURSOR, [{"results": [1]}], "paging_failed", "one in 'results'"),
        (LINK, [{"data": [1]}], "paging_failed", "one in 'data'"),
        (CURSOR, [{"data": [1], "nextPageToken": "a"}], "paging_failed", "'nextPageToken'"),
        (CURSOR | {"more": "hasmore"}, [page([1], "a")], "paging_failed", "`more` finds nothing"),
        (CURSOR | {"more": "more"}, [{"data": [1], "more": True}], "paging_failed", "is empty"),
        (CURSOR, [page([1], "a"), {"error": "expired"}], "paging_failed", "expired"),
        (CURSOR, [page([1], "a"), "Sign in"], "paging_failed", "Page 2 is not a JSON list"),
        (CURSOR, [page([1], {"after": "a"})], "paging_failed", "no cursor"),
    ],
)
async def test_what_could_lose_items_is_a_failure(fetch, shop, how, answers, code, words):
    shop.answer = in_turn(*answers)
    failure = (await fetch(how)).failure
    assert (failure.code, failure.retryable) == (code, False)
    assert words in failure.message


async def test_an_allowed_error_in_the_middle_does_not_end_the_list(fetch, shop):
    shop.answer = in_turn([1], web.Response(status=500))
    error = await fetch({"by": "page"}, allow_status=[500])
    assert (type(error), error.failure.retryable) == (Interrupted, True)


async def test_the_items_together_keep_to_the_limit_of_a_value(fetch, shop):
    shop.answer = lambda seen: [seen.path * 20]
    error = await fetch({"by": "page", "at_limit": "stop"}, limits=Limits(max_value_bytes=1000))
    assert (error.failure.code, len(shop.received)) == ("too_large", 4)


async def test_stopping_at_the_limit_says_where_to_go_on(fetch, shop):
    shop.answer = in_turn(page([1], "a"), page([1]))
    how = CURSOR | {"max_pages": 1, "at_limit": "stop"}
    ends = [(await fetch(how)).paging for _ in range(2)]
    assert [(each.more, each.next) for each in ends] == [(True, "a"), (False, None)]


async def test_a_page_that_came_too_fast_is_asked_for_again_within_bounds(fetch, shop):
    shop.answer = in_turn(page([1], "a"), busy(), busy(), page([2]))
    assert (await fetch(CURSOR)).parsed == [1, 2]
    shop.answer = in_turn(page([1], "a"), *(busy() for _ in range(6)))
    assert (await fetch(CURSOR)).failure.retryable
    shop.answer = in_turn(page([1], "a"), busy("900"))
    assert (await fetch(CURSOR)).failure.retry_after == 900


@pytest.mark.parametrize(
    ("condition", "fails"),
    [
        ("{response.parsed.ok} == false", True),
        ("{response.parsed.error} != null", False),
        ("size({response.parsed.errors ?? []}) > 0", False),
        ("{response.status} == 200 && {response.headers.Content-Type}.contains('json')", True),
        ("{response.raw}.contains('quota')", True),
    ],
)
async def test_fail_when_reads_the_response(fetch, shop, condition, fails):
    shop.answer = lambda _: {"ok": False, "why": "quota"}
    assert isinstance(await fetch(fail_when=condition), SabarError) == fails


async def test_fail_when_judges_each_page(fetch, shop):
    shop.answer = in_turn(page([1], "a"), {"ok": False})
    failure = (await fetch(CURSOR, fail_when="{response.parsed.ok} == false")).failure
    assert (failure.code, failure.message[:9]) == ("response_failed", "On page 2")


@pytest.mark.parametrize(
    ("settings", "sent"),
    [({}, 2), ({"method": "POST"}, 1), ({"method": "POST", "idempotent": True}, 2)],
)
async def test_fail_when_repeats_no_write(call, shop, settings, sent):
    shop.answer = lambda _: {"ok": False}
    retry = {"times": 1, "delay": 0}
    run = await call(fail_when="!{response.parsed.ok}", retry=retry, **settings)
    assert (run["error"]["code"], len(shop.received)) == ("response_failed", sent)


async def test_later_steps_read_the_status_the_headers_and_the_paging(user, shop):
    headers = {"X-Total": "1", "X-Echo": "s3cret-key", "Set-Cookie": "id=1"}
    shop.answer = lambda _: web.json_response([1], status=206, headers=headers)
    await user.connect("shop", "http", base_url=shop.url, secret="s3cret-key")
    nodes = one_step(type="http", connection="shop", url="/", paginate=LINK, next="show")
    fields = "status", "headers.X-Total", "headers.x-echo", "headers.set-cookie ?? 0", "paging.more"
    nodes["show"] = {"type": "transform", "value": [f"{{outputs.step.{each}}}" for each in fields]}
    await user.publish(nodes)
    assert (await user.run())["last_output_parsed"] == [206, "1", "[secret]", 0, False]


async def test_a_secret_in_the_query_goes_once_to_each_page(user, shop):
    shop.answer = lambda seen: [] if "p=" in seen.path else linked([1], f"{seen.path}&p=2")
    auth = {"type": "query", "name": "key"}
    await user.connect("shop", "http", base_url=shop.url, secret="s3cret-key", auth=auth)
    await user.publish(one_step(type="http", connection="shop", url="/", paginate=LINK))
    run = await user.run()
    assert shop.paths == ["/?key=s3cret-key", "/?p=2&key=s3cret-key"]
    assert "s3cret" not in str(ok(await user.api.get(f"/runs/{run['id']}/steps")))


@pytest.mark.parametrize(
    "settings",
    [
        {"paginate": {"by": "cursor"}},
        {"paginate": CURSOR | {"next": "{response.parsed.next}"}},
        {"paginate": LINK | {"param": "page"}},
        {"paginate": LINK, "method": "DELETE"},
        {"paginate": LINK, "read_as": "file"},
    ],
)
def test_settings_that_cannot_work_are_refused(settings):
    with pytest.raises(ValidationError):
        Http.model_validate({"url": "https://shop.example", **settings})


@pytest.mark.parametrize(
    ("header", "link"),
    [
        ('</a?x=1,2>; rel="last", </b;c>; rel="next"', "/b;c"),
        ('</a>; title="x, y; rel=next"; rel=prev,</b>;REL=Next', "/b"),
        ('</a>; rel="prev next"', "/a"),
        ('</a>; rel="next-archive"; rel=next', None),
    ],
)
def test_the_next_link_is_read_by_the_headers_grammar(header, link):
    assert next_link(header) == link


@given(st.text('<>;,="\\ relnxt'), st.text("a.[]-01"))
def test_no_header_or_path_raises(header, path):
    assert (next_link(header) or "") in header
    assert field_at({"a": [{"a": 1}]}, path) in (None, 1, {"a": 1}, [{"a": 1}])
