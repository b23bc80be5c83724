"""Large files go between storage and a server without being whole in memory."""

import gzip
import random

import pytest
from aiohttp import web

from sabar.integrations.http import Http
from tests.blocks.test_http_files import BYTES, GET, HOOK, SEND, parts, serving
from tests.support.flows import one_step
from tests.support.user import ok

SCAN = random.Random(1).randbytes(1_500_000)
FILE = "{event.attachments.0}"
SECRET = "sk-shop-0123456789"


async def sent(author, **settings):
    upload = {"params": {"name": "scan.bin"}, "headers": {"Content-Type": BYTES}}
    file = ok(await author.api.post("/files", content=SCAN, **upload))
    await author.publish(one_step(**SEND | settings))
    return await author.run(attachments=[file["file"]])


async def test_a_large_file_is_sent_whole_after_a_redirect(author, shop):
    moved = web.Response(status=307, headers={"Location": "/new"})
    shop.answer = lambda received: moved if received.path == "/in" else {}
    assert (await sent(author, body=FILE))["status"] == "succeeded"
    assert [(each.body, each.headers["content-length"]) for each in shop.received] == [
        (SCAN, str(len(SCAN)))
    ] * 2


async def test_large_files_keep_their_places_in_a_form(author, shop):
    await sent(author, form={"a": FILE, "note": "Hi", "b": FILE})
    file = "scan.bin", SCAN
    assert parts(shop.received[0]) == [("a", *file), ("note", None, b"Hi"), ("b", *file)]


async def test_a_large_file_that_the_run_does_not_hold_is_not_sent(author, shop):
    shop.answer = serving(SCAN, "application/zip")
    await author.publish(one_step(**GET), "other")
    file = (await author.run(name="other"))["last_output_parsed"]
    await author.publish({"hook": HOOK, "send": SEND | {"body": "{input}"}})
    assert ("file_not_held" in (await author.hook(json=file)).text, shop.paths) == (True, ["/logo"])


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
async def test_a_large_download_is_stored_as_it_was_sent(author, shop, encoding):
    content = gzip.compress(SCAN) if encoding == "gzip" else SCAN
    shop.answer = serving(content, "application/zip", **{"Content-Encoding": encoding})
    await author.publish(one_step(**GET))
    file = (await author.run())["last_output_parsed"]
    assert (file["name"], file["size"]) == ("logo.zip", len(SCAN))
    assert (await author.api.get(f"/files/{file['file']}")).content == SCAN


async def test_a_secret_across_two_pieces_of_a_download_is_found(author, shop):
    await author.connect("own", "http", base_url=shop.url, secret=SECRET)
    at = 512 * 1024 - 5
    shop.answer = serving(SCAN[:at] + SECRET.encode() + SCAN[at:], "application/zip")
    await author.publish(one_step(**GET | {"connection": "own"}))
    assert (await author.run())["error"]["code"] == "secret_in_file"


def test_a_derived_kind_gets_whole_bodies_as_it_may_sign_them():
    class Signing(Http):
        pass

    assert (Http.takes_streams(), Signing.takes_streams()) == (True, False)
