"""Calls wait for memory, and lose neither their time nor their response."""

import asyncio
import errno
import gzip
import random
import tempfile
from contextlib import closing

import pytest
from aiohttp import web
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from sabar.contracts.failures import Interrupted
from sabar.contracts.limits import MB, Limits
from sabar.contracts.web import HttpRequest
from sabar.runtime.connections.http_client import HttpClient
from sabar.runtime.connections.response_body import Gunzip
from sabar.runtime.hosting import spool
from sabar.runtime.hosting.call_memory import CallLanes, serving_with
from sabar.runtime.hosting.memory_budget import MemoryLane
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar_tool_executor.block_files import _despite_outages
from sabar_tool_executor.traffic import CallTraffic
from tests.blocks.test_http_redirects import allowed
from tests.support.waiting import until

TEXT = "sabar " * 200_000


@pytest.fixture
def lanes():
    return CallLanes(MemoryLane(8 * MB), MemoryLane(8 * MB), MemoryLane(MB))


@pytest.fixture
async def fetch(shop):
    egress = Egress()

    async def fetch(memory, method="GET"):
        credentials = Credentials(allowed(shop.url), "s3cret")
        client = HttpClient(egress, Limits(), credentials, None, memory=memory)
        return await client.send(HttpRequest(method, "/"))

    yield fetch
    await egress.close()


async def test_large_calls_leave_room_for_another_organisation_s_modest_one(lanes):
    flood = [lanes.of("flood") for _ in range(20)]
    waits = [asyncio.create_task(each.take(n % 2 * MB + 260_000)) for n, each in enumerate(flood)]
    await until(lambda: lanes.large.waiting)
    waiting = lanes.large.waiting
    with closing(lanes.of("other")) as other:
        await other.reserve(MB)
        await lanes.of("flood").take(250_000)
    assert lanes.large.waiting == waiting
    for memory, wait in zip(flood, waits, strict=True):
        wait.add_done_callback(lambda _, memory=memory: memory.close())
    await asyncio.gather(*waits)
    await until(lambda: lanes.large.in_hand == lanes.modest.in_hand == 0)


async def test_a_write_is_read_to_its_end_while_it_has_no_memory_or_disk(lanes, shop, fetch):
    sent = asyncio.Event()

    async def answer(received):
        response = web.StreamResponse()
        await response.prepare(received.request)
        await response.write_eof(TEXT.encode() * 10)
        sent.set()
        return response

    shop.answer = answer
    async with lanes.large.hold("other", 50 * MB), lanes.disk.hold("other", 50 * MB):
        write = asyncio.create_task(fetch(lanes.of("shop", writes=True), "POST"))
        await until(lambda: lanes.large.waiting)
        assert sent.is_set()
    assert (await write).text == TEXT * 10


@pytest.mark.parametrize("room", [None, 500_000], ids=["no folder", "fills halfway"])
async def test_a_response_that_the_disk_refuses_is_kept_in_counted_memory(
    lanes, shop, fetch, monkeypatch, tmp_path, room
):
    def write(file, content):
        fits = room - file.tell()
        real(file, content[:fits])
        if len(content) > fits:
            raise OSError(errno.ENOSPC, "No space left on device")

    real, text = spool._write, random.Random(0).randbytes(1_500_000).hex()
    monkeypatch.setattr(spool, "_write", write)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path if room else tmp_path / "missing"))
    shop.answer = lambda _: web.Response(text=text)
    with closing(lanes.of("shop", writes=True)) as memory:
        assert (await fetch(memory, "POST")).text == text
        assert lanes.large.in_hand > 4.5 * len(text)


async def test_a_read_whose_server_hung_up_during_a_wait_is_sent_again(lanes, shop, fetch):
    async def answer(received):
        if len(shop.received) > 1:
            return web.Response(text=TEXT)
        response = web.StreamResponse()
        await response.prepare(received.request)
        await response.write(TEXT.encode()[:400_000])
        await until(lambda: lanes.disk.waiting)
        received.request.transport.abort()
        hung_up.set()
        return response

    shop.answer, hung_up = answer, asyncio.Event()
    async with lanes.disk.hold("other", 50 * MB):
        read = asyncio.create_task(fetch(lanes.of("shop")))
        await hung_up.wait()
    assert ((await read).text, lanes.disk.in_hand) == (TEXT, 0)


async def test_a_wait_stops_the_clock_and_gives_up_the_connection_s_place(lanes, shop):
    class OnePlace:
        taken = 0

        async def admit(self, *_, **__):
            self.taken += 1
            return lambda: setattr(self, "taken", self.taken - 1)

    throttle, connection = OnePlace(), allowed(shop.url).model_copy(update={"max_concurrency": 1})

    async def call():
        with serving_with(lanes.of("shop")):
            traffic = CallTraffic(throttle, "shop")
            async with traffic.timeout(60):
                clocks.append(traffic._timeout)
                await traffic.send(connection, lambda: traffic.memory.take(9 * MB), changes=True)
                return clocks[0].when()

    clocks = []
    async with lanes.large.hold("other", 50 * MB):
        task = asyncio.create_task(call())
        await until(lambda: clocks and clocks[0].when() is None)
        assert throttle.taken == 0
    assert (await task is not None, throttle.taken, lanes.large.in_hand) == (True, 0, 0)


async def test_a_cancelled_call_gives_everything_back(lanes, shop, fetch):
    async def call():
        with serving_with(memory := lanes.of("shop")):
            await fetch(memory)

    shop.answer = lambda _: web.Response(text=TEXT * 3)
    async with lanes.large.hold("other", 50 * MB):
        task = asyncio.create_task(call())
        await until(lambda: lanes.large.waiting)
        task.cancel()
        await asyncio.wait([task])
    assert (lanes.large.in_hand, lanes.large.waiting, lanes.disk.in_hand) == (0, 0, 0)


async def test_a_streamed_file_goes_on_where_an_outage_stopped_it():
    from pymongo.errors import AutoReconnect

    class File:
        outages = 1

        async def pieces(self):
            yield b"ab"
            if self.outages:
                self.outages -= 1
                raise AutoReconnect
            yield b"cd"

    assert [piece async for piece in _despite_outages(File())] == [b"ab", b"cd"]


@seed(17)
@settings(max_examples=60, deadline=None, database=None)
@given(st.lists(st.sampled_from([0, 5, 262_144, 600_000]), min_size=1, max_size=3), st.randoms())
def test_gzip_is_read_wherever_it_is_cut_and_refused_if_it_is_short(sizes, chance):
    members = [random.Random(size).randbytes(min(size, 9)).ljust(size) for size in sizes]
    content = (b"\0" * chance.randrange(3)).join(gzip.compress(each) for each in members)

    def read(content):
        reader, cuts = Gunzip(), sorted(chance.randrange(len(content)) for _ in range(4))
        chunks = [content[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        pieces = [piece for chunk in chunks for piece in reader.feed(chunk)]
        reader.finish()
        assert max(map(len, pieces)) <= 262_144
        return b"".join(pieces)

    assert read(content) == b"".join(members)
    with pytest.raises(Interrupted):
        read(content[:-1])
