"""Many large bodies at once."""

import asyncio
import json
import random

from tests.bench import realistic
from tests.bench.burst import drained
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


async def thirty_10_mb_webhooks(stage):
    lines = [{"line": n, "note": realistic.words(30, n % 100)} for n in range(45_000)]
    body = json.dumps({"order": "A-1", "lines": lines}).encode()
    assert 9 * _MB < len(body) <= 10 * _MB, len(body)
    headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
    posts = (stage.user.hook("intake", content=_pieces(body), headers=headers) for _ in range(30))
    for response in await asyncio.gather(*posts):
        ok(response)
    await drained(stage, "intake")
    assert len(await stage.user.runs(workflow="intake", status="succeeded")) == 30
