import asyncio
import random
import tempfile
import tracemalloc

import pytest
from starlette.requests import Request
from urllib3.filepost import encode_multipart_formdata

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import MB
from sabar.runtime.hosting.memory_budget import MemoryLane
from sabar.runtime.hosting.pacing import Pacer
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.hosting.shutdown import Shutdown
from sabar.runtime.hosting.spool import Spool
from sabar.runtime.hosting.web import bodies as module
from sabar.runtime.hosting.web.bodies import Bodies
from sabar.runtime.hosting.web.multipart import read_parts
from sabar.runtime.hosting.web.problems import answer_problem
from sabar.runtime.runs.trigger_events import PendingFiles
from sabar_trigger.push.payloads import read_payload
from tests.support.waiting import until

STEP = 100_000


def bodies_with(**settings):
    return Bodies(MemoryLane(MB), MemoryLane(100 * MB), Settings(**settings), Shutdown(3), Pacer())


def sending(content, headers=None, *, stalls=False):
    starts = iter(range(0, len(content), STEP))

    async def receive():
        if (at := next(starts, None)) is not None:
            return {"type": "http.request", "body": content[at : at + STEP], "more_body": True}
        return await asyncio.Future() if stalls else {"type": "http.request"}

    raw = [(name.encode(), value.encode()) for name, value in (headers or {}).items()]
    return Request({"type": "http", "headers": raw, "query_string": b""}, receive)


async def read(bodies, request, **options):
    with bodies.intake("acme", **options) as intake:
        return await intake.read(request)


async def refusal_of(bodies, request):
    with pytest.raises(SabarError) as raised:
        await read(bodies, request)
    return await answer_problem(request, raised.value)


async def test_a_stalled_sender_holds_no_memory_and_only_the_disk_that_it_has_used():
    bodies = bodies_with()
    request = sending(b"x" * 1_000_000, {"content-length": str(10 * MB)}, stalls=True)
    stalled = asyncio.create_task(read(bodies, request))

    async def has_sent():
        return bodies.disk.in_hand >= 1_000_000

    await until(has_sent)
    assert bodies.memory.in_hand == 0
    assert bodies.disk.in_hand <= 2_000_000
    assert await read(bodies, sending(b"y" * 5 * MB)) == b"y" * 5 * MB
    stalled.cancel()
    await asyncio.wait([stalled])
    assert bodies.disk.in_hand == 0


async def test_a_sender_that_stalls_is_cut_off(monkeypatch):
    monkeypatch.setattr(module, "PATIENCE_SECONDS", 0.01)
    assert (await refusal_of(bodies_with(), sending(b"x", stalls=True))).status_code == 408


async def test_a_large_body_waits_for_memory_and_a_small_one_does_not():
    bodies = bodies_with()

    async def waits():
        return bodies.memory.waiting

    async with bodies.memory.hold("other", 50 * MB):
        large = asyncio.create_task(read(bodies, sending(b"x" * MB)))
        await until(waits)
        assert await read(bodies, sending(b"{}")) == b"{}"
    assert await large == b"x" * MB
    assert bodies.memory.in_hand == 0


@pytest.mark.parametrize("stopping", [False, True])
async def test_a_caller_who_cannot_wait_longer_is_told_to_try_again(stopping):
    bodies = bodies_with(body_wait_seconds=300 if stopping else 0.05)
    async with bodies.memory.hold("other", 50 * MB):
        if stopping:
            bodies.shutdown.begin()
        # It is the number of its items that makes it large.
        refusal = await refusal_of(bodies, sending(b"[]," * 10_000))
    assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "2")
    assert (bodies.memory.in_hand, bodies.memory.waiting) == (0, 0)


async def test_a_disk_that_cannot_be_written_refuses_only_large_bodies(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert (await refusal_of(bodies_with(), sending(b"x" * MB))).status_code == 503
    assert await read(bodies_with(), sending(b"x" * 1000)) == b"x" * 1000


@pytest.mark.parametrize("in_form", [False, True])
async def test_a_webhooks_file_is_never_whole_in_memory(in_form):
    file, files = random.Random(0).randbytes(9 * MB), PendingFiles()
    content, kind = file, "application/octet-stream"
    if in_form:
        content, kind = encode_multipart_formdata({"scan": ("a.bin", file)})
    bodies, request = bodies_with(), sending(content, {"content-type": kind})
    with bodies.intake("acme") as intake:
        tracemalloc.start()
        try:
            await read_payload(request.headers, await intake.body(request), bodies.settings, files)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert [each.content for each in files.by_id.values()] == [file]
    assert peak < 3 * MB


@pytest.mark.parametrize("seed", range(10))
async def test_a_forms_parts_are_the_same_wherever_it_is_cut(seed):
    dice, bits = random.Random(seed), [b"\r\n", b"--", b"\r\n--cu", b"\r\n--cutx", b"x" * 9000]
    sent = [
        (f"é{n}", (f"{n}.bin", b"".join(dice.choices(bits, k=dice.randrange(30)))))
        for n in range(5)
    ]
    content, kind = encode_multipart_formdata(sent, boundary="cut")

    async def chunks():
        at = 0
        while at < len(content):
            yield content[at : (at := at + dice.choice([1, 2, 7, 5000]))]

    spool = Spool()
    parts = await read_parts(kind, chunks(), spool)
    assert [(each.field, (each.file_name, await each.content.read())) for each in parts] == sent
    spool.close()
