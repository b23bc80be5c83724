"""Files through webhooks, `http` and `respond`."""

import asyncio
import json
from base64 import b64decode
from email import message_from_bytes, policy

import pytest
from aiohttp import web
from hypothesis import example, given, seed, settings
from hypothesis import strategies as st

from tests.support.flows import one_step
from tests.support.user import ok

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
BYTES = "application/octet-stream"
HOOK = {"type": "webhook", "path": "in", "auth": "none", "respond": "result", "next": "send"}
SEND = {"type": "http", "connection": "shop", "url": "/in", "method": "POST"}
GET = {"type": "http", "connection": "shop", "url": "/logo"}


def serving(content, kind, **headers):
    return lambda _: web.Response(body=content, headers={"Content-Type": kind, **headers})


def parts(received):
    head = f"Content-Type: {received.headers['content-type']}\r\n\r\n".encode()
    message = message_from_bytes(head + received.body, policy=policy.HTTP)
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part.get_payload(decode=True),
        )
        for part in message.iter_parts()
    ]


async def test_any_bytes_survive_a_webhook_a_run_and_http(author, shop):
    """There and back: the shop echoes what it got, and the run passes that on again."""
    shop.answer = lambda received: serving(received.body, BYTES)(received)
    for read_as in ("auto", "file"):
        nodes = {
            "hook": HOOK | {"path": read_as, "read_as": read_as},
            "send": SEND | {"body": "{input}", "next": "again"},
            "again": SEND | {"body": "{last_output}", "next": "reply"},
            "reply": {"type": "respond", "body": "{last_output}"},
        }
        await author.publish(nodes, read_as)
    loop = asyncio.get_running_loop()
    marks = st.sampled_from([b"", b"\xef\xbb\xbf", b"\xff\xfe", b"{", b" ", b"%PDF-"])
    bodies = st.builds(bytes.__add__, marks, st.binary() | st.text().map(str.encode))
    # Under a type of text, bytes are read as characters unless the webhook says otherwise.
    ways = [("auto", kind) for kind in (BYTES, "application/pdf", "image/png", "application/x-new")]
    ways += [("file", kind) for kind in ("application/json", "text/csv", "multipart/form-data")]

    @seed(12)
    @settings(max_examples=60, deadline=None, database=None)
    @given(bodies, st.sampled_from(ways))
    @example(b'<?xml version="1.0" encoding="ISO-8859-1"?><a>\xc3\xa9</a>', ways[0])
    @example(b"\xef\xbb\xbf", ways[0])
    @example(b'{"a":  NaN}\r\n', ways[0])
    @example(PNG * 2000, ways[0])
    def survives(content, way):
        shop.received.clear()
        sent = author.hook(way[0], content=content, headers={"Content-Type": way[1]})
        answer = asyncio.run_coroutine_threadsafe(sent, loop).result()
        assert [*(each.body for each in shop.received), answer.content] == [content] * 3

    await asyncio.to_thread(survives)


@pytest.mark.parametrize(
    ("content", "kind", "written", "name"),
    [
        (PNG, "image/png", {"url": "/logo"}, "logo.png"),
        (PNG, "text/html", {"url": "/a%20b.png?sig=1"}, "a b.png"),
        (b"%PDF-1.4 in ASCII", "application/pdf; charset=utf-8", {}, "file.pdf"),
        (b"a;b\r\n\xe9", "text/csv", {"url": "/rows", "read_as": "file"}, "rows.csv"),
    ],
)
async def test_a_binary_answer_is_a_file_of_the_run(call, user, shop, content, kind, written, name):
    shop.answer = serving(content, kind)
    run = await call(**written)
    [file] = (await user.get(run["id"]))["files"]
    assert (run["last_output_parsed"], file["name"]) == (file, name)
    assert (await user.api.get(f"/files/{file['file']}")).content == content


async def test_a_file_takes_the_name_that_its_server_gives_without_folders(call, shop):
    named = {"Content-Disposition": "attachment; filename*=UTF-8''..%2Fre%C3%A7u.pdf"}
    shop.answer = serving(PNG, BYTES, **named)
    file = (await call())["last_output_parsed"]
    assert (file["name"], file["content_type"]) == ("reçu.pdf", "application/pdf")


async def test_a_file_may_be_larger_than_a_value(call, shop):
    shop.answer = serving(PNG * 70_000, "image/png")
    assert (await call())["last_output_parsed"]["size"] == len(PNG) * 70_000


async def test_a_file_that_holds_the_secret_is_refused_and_not_damaged(call, user, shop):
    shop.answer = serving(PNG + b"shop-secret", "image/png")
    run = await call(secret="shop-secret")
    assert (run["error"]["code"], (await user.get(run["id"]))["files"]) == ("secret_in_file", [])


@pytest.fixture
def forward(author, shop):
    """Uploads a form to a webhook, whose run sends it on."""

    async def run(**written):
        await author.publish({"hook": HOOK, "send": SEND | written})
        files = [("scan", ("reçu.png", PNG, "image/png"))]
        return ok(await author.hook(data={"note": "é"}, files=files))

    return run


async def test_a_file_as_the_body_goes_with_its_type(forward, shop):
    await forward(body="{input.scan}")
    assert (shop.received[0].body, shop.received[0].headers["content-type"]) == (PNG, "image/png")


@pytest.mark.parametrize(
    "written",
    [
        {"form": "{input}"},
        {"form": {"note": "{input.note}", "scan": ["{input.scan}"]}},
        {"body": "{input}", "headers": {"Content-Type": "multipart/form-data"}},
    ],
)
async def test_a_form_with_a_file_is_multipart(forward, shop, written):
    await forward(**written)
    assert parts(shop.received[0]) == [("note", None, "é".encode()), ("scan", "reçu.png", PNG)]


async def test_inside_json_a_file_goes_as_the_setting_says(forward, shop):
    await forward(body={"scan": "{input.scan}"}, files_as="base64")
    await forward(body="{input.scan}", files_as="descriptor")
    first, second = (json.loads(each.body) for each in shop.received)
    assert (b64decode(first["scan"]), second["name"]) == (PNG, "reçu.png")


@pytest.mark.parametrize(
    "step",
    [
        SEND | {"body": "{input}"},
        SEND | {"form": {"a": "{input}"}},
        {"type": "respond", "body": "{input}"},
    ],
)
async def test_another_runs_file_is_not_sent(author, shop, step):
    shop.answer = serving(PNG, "image/png")
    await author.publish(one_step(**GET), "other")
    theirs = (await author.run(name="other"))["last_output_parsed"]
    await author.publish({"hook": HOOK, "send": step})
    answer = await author.hook(json=theirs)
    assert ("file_not_held" in answer.text, shop.paths) == (True, ["/logo"])


async def test_an_attachment_is_sent(author, shop):
    upload = ok(await author.api.post("/files", params={"name": "a.png"}, content=PNG))
    await author.publish(one_step(**SEND, body="{event.attachments.0}"))
    await author.run(attachments=[upload["id"]])
    assert shop.received[0].body == PNG


async def test_a_fork_sends_the_file_that_its_sources_webhook_received(forward, author, shop):
    source = (await forward(body="{input.scan}"))["run_id"]
    fork = ok(await author.api.post(f"/runs/{source}/fork", json={"from_node": "send"}))
    assert (await author.ended(fork["id"]))["status"] == "succeeded"
    assert [each.body for each in shop.received] == [PNG, PNG]


async def test_a_child_run_sends_its_parents_file(author, shop):
    shop.answer = serving(PNG, "image/png")
    chat = {"type": "chat_trigger", "next": "send"}
    await author.publish({"chat": chat, "send": SEND | {"body": "{input}"}}, "child")
    nodes = one_step(**GET, next="hand")
    nodes["hand"] = {"type": "message_agent", "workflow": "child", "message": "{last_output}"}
    await author.publish(nodes)
    assert (await author.run())["error"] is None
    assert [each.body for each in shop.received] == [b"", PNG]
