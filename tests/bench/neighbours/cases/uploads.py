"""Many large bodies at once."""

import asyncio
import json
import random

import httpx

from tests.bench import realistic
from tests.bench.burst import drained
from tests.bench.stage import INTAKE
from tests.support.user import ok

_MB = 1024 * 1024


async def _pieces(content):
    for start in range(0, len(content), _MB):
        yield content[start : start + _MB]


async def twenty_50_mb_uploads(stage):
    content = random.Random(1).randbytes(50 * _MB)
    options = {"params": {"name": "scan.bin"}, "headers": {"Content-Length": str(len(content))}}
    posts = (stage.user.api.post("/files", content=_pieces(content), **options) for _ in range(20))
    files = [ok(response) for response in await asyncio.gather(*posts)]
    assert (await stage.user.api.get(f"/files/{files[-1]['file']}")).content == content


def _order():
    lines = [{"line": n, "note": realistic.words(30, n % 100)} for n in range(45_000)]
    return json.dumps({"order": "A-1", "lines": lines}).encode()


async def _webhooks(stage, count, body, workflow="intake", **headers):
    assert 9 * _MB < len(body) <= 10 * _MB, len(body)
    headers = {"Content-Type": "application/json"} | headers
    async with httpx.AsyncClient(timeout=600, limits=httpx.Limits(max_connections=count)) as http:
        url = stage.hook(workflow)
        posts = (http.post(url, content=_pieces(body), headers=headers) for _ in range(count))
        for response in await asyncio.gather(*posts):
            ok(response)
    await drained(stage, workflow)
    query = {"workflow": workflow, "status": "succeeded", "limit": 500}
    assert len(ok(await stage.user.api.get("/runs", params=query))["items"]) == count
    [worker] = stage.usage.workers()
    return {"MB afterwards": worker.memory_info().rss / _MB, "CPU s": sum(worker.cpu_times()[:2])}


async def thirty_10_mb_webhooks(stage):
    body = _order()
    return await _webhooks(stage, 30, body, **{"Content-Length": str(len(body))})


async def three_hundred_10_mb_webhooks(stage):
    return await _webhooks(stage, 300, _order())


async def ten_webhooks_of_small_items(stage):
    lines = [{"a": n % 1000, "b": f"x{n}"} for n in range(370_000)]
    return await _webhooks(stage, 10, json.dumps({"order": "A-1", "lines": lines}).encode())


async def thirty_webhooks_that_wait(stage):
    hook = INTAKE["hook"] | {"path": "waits", "respond": "result"}
    await stage.user.publish(INTAKE | {"hook": hook}, "waits")
    return await _webhooks(stage, 30, _order(), "waits")


async def webhooks_beside_stalled_senders(stage):
    """A hundred senders stop after 1 MB of the 10 that they declared."""
    url, writers = httpx.URL(stage.hook("intake")), []
    head = f"POST {url.path} HTTP/1.1\r\nHost: sabar\r\nContent-Length: {10 * _MB}\r\n\r\n"
    try:
        for _ in range(100):
            _, writer = await asyncio.open_connection(url.host, url.port)
            writers.append(writer)
            writer.write(head.encode() + bytes(_MB))
            await writer.drain()
        return await _webhooks(stage, 5, _order())
    finally:
        for writer in writers:
            writer.close()


async def twenty_50_mb_downloads(stage):
    content = random.Random(1).randbytes(50 * _MB)
    file = ok(await stage.user.api.post("/files", files={"file": ("scan.bin", content)}))["file"]

    async def download():
        async with stage.user.api.stream("GET", f"/files/{file}") as response:
            return sum([len(piece) async for piece in response.aiter_bytes()])

    assert await asyncio.gather(*(download() for _ in range(20))) == [len(content)] * 20
