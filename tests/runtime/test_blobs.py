import asyncio
import random
from base64 import encodebytes
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from motor.motor_asyncio import AsyncIOMotorGridFSBucket
from pymongo.errors import NetworkTimeout

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import MB, Limits
from sabar.runtime.security.decision_links import new_decision_token, without_decision_tokens
from sabar.runtime.security.stream_blanker import StreamBlanker
from sabar.runtime.storage.blob_chunks import CHUNK_BYTES
from sabar.runtime.storage.blobs import UPLOAD, File, IncomingFile


def with_tokens(dice, count):
    def spelled():
        link = b"?" * dice.randrange(3) + new_decision_token().encode()
        old = b"apr_" + b"a" * 32 + b"?token=" + b"s" * 43
        return dice.choice([link, encodebytes(link), link[:30] + b"=\r\n" + link[30:], old])

    return b"".join(b" " * dice.randrange(1, 900) + spelled() for _ in range(count))


@pytest.mark.parametrize("seed", range(20))
def test_tokens_are_blanked_wherever_the_content_is_cut(seed):
    dice, blanker = random.Random(seed), StreamBlanker()
    content = with_tokens(dice, 30)
    cuts = [0, *sorted(dice.choices(range(len(content)), k=dice.choice([1, 10, 400]))), None]
    given = [blanker.feed(content[start:end], last=end is None) for start, end in pairwise(cuts)]
    assert b"".join(given) == without_decision_tokens(content) != content


def incoming(content, then=None):
    async def pieces():
        for at in range(0, len(content), 50_000):
            yield content[at : at + 50_000]
        if then:
            await then()

    return IncomingFile(pieces(), "a.bin", "application/octet-stream")


async def stored(platform):
    tables = (platform.database.table(name).unscoped for name in ("blobs.files", "blobs.chunks"))
    return [await table.count_documents({}) for table in tables]


async def test_blobs_are_what_gridfs_itself_reads_and_writes(platform):
    blobs = platform.blobs
    bucket = AsyncIOMotorGridFSBucket(platform.database.table("any").unscoped.database, "blobs")
    tokens = with_tokens(random.Random(0), 4000)
    for content in (b"", b"x", b"x" * CHUNK_BYTES, b"x" * 4 * CHUNK_BYTES, tokens):
        file = await blobs.put_stream("acme", UPLOAD, "file", incoming(content), Limits())
        assert file.size == len(content)
        read = await (await bucket.open_download_stream(file.file)).read()
        assert read == without_decision_tokens(content)
    about = {"org": "acme", "purpose": "file", "content_type": "text/plain"}
    await bucket.upload_from_stream_with_id("old", "old.txt", tokens, metadata=about)
    assert await blobs.get("acme", "old", "file") == File(tokens, "old.txt", "text/plain")


async def test_an_upload_that_breaks_or_is_too_large_leaves_nothing(platform):
    async def cut():
        raise ConnectionResetError

    put, content = platform.blobs.put_stream, b"x" * 3 * MB
    with pytest.raises(ConnectionResetError):
        await put("acme", UPLOAD, "file", incoming(content, cut), Limits())
    with pytest.raises(SabarError, match="SABAR_MAX_FILE_BYTES"):
        await put("acme", UPLOAD, "file", incoming(content, cut), Limits(max_file_bytes=2 * MB))
    assert await stored(platform) == [0, 0]


async def test_what_a_crash_leaves_is_never_read_and_is_swept(platform):
    blobs, stalled = platform.blobs, asyncio.Event()

    async def stall():
        stalled.set()
        await asyncio.Future()

    file = incoming(b"x" * 2 * MB, stall)
    upload = asyncio.create_task(blobs.put_stream("acme", "run", "file", file, Limits(), "half"))
    await stalled.wait()
    with pytest.raises(SabarError, match="no file"):
        await blobs.open("acme", "half", "file")
    assert await blobs.files_of("acme", "run") == []
    await blobs.drop_abandoned_messages()
    assert all(await stored(platform))
    long_ago = {"$set": {"uploadDate": datetime.now(UTC) - timedelta(days=2)}}
    await platform.database.table("blobs.files").unscoped.update_many({}, long_ago)
    await blobs.drop_abandoned_messages()
    assert await stored(platform) == [0, 0]
    upload.cancel()
    await asyncio.wait([upload])


async def test_a_blob_that_is_deleted_while_it_is_read_does_not_just_end(platform):
    blob = await platform.blobs.put("acme", "run", "file", File(b"x" * 2 * MB))
    pieces = (await platform.blobs.open("acme", blob, "file")).pieces()
    await anext(pieces)
    await platform.blobs.delete(blob)
    with pytest.raises(SabarError, match="no file"):
        [piece async for piece in pieces]


@pytest.mark.parametrize("cut", ["cancelled", "timed out"])
async def test_chunks_that_arrive_after_their_write_was_cut_off_go_with_their_run(
    platform, monkeypatch, cut
):
    table, sent, arrives = platform.blobs._chunks, asyncio.Event(), asyncio.Event()
    insert, arrivals = table.insert_many, []

    async def arrive(documents):
        with suppress(TimeoutError):  # A writer that waits for it does not end first.
            await asyncio.wait_for(arrives.wait(), 0.2)
        await insert(documents)

    async def on_its_way(documents):
        arrivals.append(asyncio.create_task(arrive(documents)))
        sent.set()
        if cut == "timed out":
            raise NetworkTimeout
        await asyncio.shield(arrivals[-1])

    monkeypatch.setattr(table, "insert_many", on_its_way)
    put = asyncio.create_task(platform.blobs.put("acme", "run", "file", File(b"secret")))
    await sent.wait()
    if cut == "cancelled":
        put.cancel()
    await asyncio.gather(put, return_exceptions=True)
    arrives.set()
    await asyncio.gather(*arrivals)
    await platform.blobs.erase("acme", ["run"], [])
    assert await stored(platform) == [0, 0]
