"""Calls that each receive or send megabytes, 60 at once or as many as `CALLS` says."""

import asyncio
import json
import os
import random

from aiohttp import web

from tests.bench import realistic
from tests.bench.burst import drained
from tests.support.flows import agent_with, one_step
from tests.support.mcp_peers import ScriptedMcp, text
from tests.support.provider import Raw
from tests.support.user import ok

_MB = 1024 * 1024
_CALLS = int(os.environ.get("CALLS", "60"))
_HTTP = {"type": "http", "connection": "shop", "url": "/large"}


async def _all_succeed(stage, nodes, value=None, **fields):
    # The last step keeps the lists of runs small.
    nodes[nodes["start"]["next"]]["next"] = "done"
    await stage.user.publish(nodes | {"done": {"type": "transform", "value": "done"}})
    for _ in range(0, _CALLS, 20):
        await asyncio.gather(*(stage.user.start(value, **fields) for _ in range(20)))
    await drained(stage, "flow")
    runs = await stage.user.runs(workflow="flow")
    failed = [run for run in runs if run["status"] != "succeeded"]
    assert not failed, f"{len(failed)} failed: {(await stage.user.get(failed[0]['id']))['error']}"


def _serving(content, kind):
    async def answer(received):
        response = web.StreamResponse(headers={"Content-Type": kind})
        response.content_length = len(content)
        await response.prepare(received.request)
        for start in range(0, len(content), _MB):
            await response.write(content[start : start + _MB])
        return response

    return answer


async def _uploaded(stage, content, name, kind):
    options = {"params": {"name": name}, "headers": {"Content-Type": kind}}
    return ok(await stage.user.api.post("/files", content=content, **options))


async def _sending(stage, megabytes, **settings):
    async def count(request):
        return web.json_response(sum([len(piece) async for piece in request.content.iter_any()]))

    runner = web.ServerRunner(web.Server(count, access_log=None))
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        address = f"http://127.0.0.1:{runner.addresses[0][1]}"
        await stage.user.connect("sink", "http", base_url=address)
        content = random.Random(1).randbytes(megabytes * _MB)
        file = await _uploaded(stage, content, "scan.bin", "application/octet-stream")
        step = _HTTP | {"connection": "sink", "method": "POST", **settings}
        await _all_succeed(stage, one_step(**step), attachments=[file["file"]])
    finally:
        await runner.cleanup()


async def json_responses_of_10_mb(stage):
    lines = [{"line": n, "note": realistic.words(30, n % 100)} for n in range(45_000)]
    stage.shop.answer = _serving(json.dumps(lines).encode(), "application/json")
    await _all_succeed(stage, one_step(**_HTTP))


async def downloads_of_50_mb(stage):
    stage.shop.answer = _serving(random.Random(1).randbytes(50 * _MB), "application/zip")
    await _all_succeed(stage, one_step(**_HTTP))


async def sent_files_of_50_mb(stage):
    await _sending(stage, 50, form={"file": "{event.attachments.0}"})


async def sent_base64_of_10_mb(stage):
    await _sending(stage, 10, body={"file": "{event.attachments.0}"}, files_as="base64")


async def mcp_results_of_10_mb(stage):
    result = json.dumps(text(realistic.words(2_000_000, 1)[: 10 * _MB])).encode()

    def call(_, received):
        head = b'{"jsonrpc":"2.0","id":%d,"result":' % json.loads(received.body)["id"]
        return _serving(head + result + b"}", "application/json")(received)

    async with ScriptedMcp("export") as server:
        server.call = call
        await stage.user.connect("remote", "mcp", base_url=server.url)
        await _all_succeed(stage, one_step(type="mcp_call", connection="remote", tool="export"))


async def images_of_5_mb_for_a_model(stage):
    content = b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(5 * _MB)
    file = await _uploaded(stage, content, "photo.png", "image/png")
    nodes = agent_with()
    nodes["helper"]["allow_images"] = True
    stage.model.script = _answering("A drum", stage.model.script)
    await _all_succeed(stage, nodes, "Describe it", attachments=[file["file"]])


async def model_replies_of_10_mb(stage):
    stage.model.script = _answering(realistic.words(2_000_000, 1)[: 10 * _MB], stage.model.script)
    await _all_succeed(stage, agent_with(), "Describe it")


def _answering(words, usual):
    deltas = [
        {"delta": {"content": words[at : at + 50_000]}} for at in range(0, len(words), 50_000)
    ]
    choices = [*deltas, {"delta": {}, "finish_reason": "stop"}]
    reply = Raw("".join(f"data: {json.dumps({'choices': [c]})}\n\n" for c in choices).encode())
    return lambda seen: reply if seen.user.startswith("Describe it") else usual(seen)
