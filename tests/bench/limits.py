"""Goes far past each default limit, on a worker whose memory is capped, and times the refusal.

It fails unless each refusal names its limit, and the same worker then completes a run. Steps
are counted as they are taken, so their limit is lowered to a tenth.
"""

import argparse
import asyncio
import io
import json
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil
from aiohttp import web

from tests.bench.stage import report
from tests.engine.simulation import collect, loop, set_state, split, start
from tests.support.deployment import Deployment
from tests.support.flows import one_step
from tests.support.tools import ToolServer
from tests.support.user import User
from tests.tables.files import workbook
from tests.trigger.hooks import echo

_MB = 1 << 20
_ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
_SANDBOXED = {
    "SANDBOX_MEMORY_BYTES": "held = [b'x' * (64 << 20) for _ in range(64)]",
    "SANDBOX_PROCESSES": "import subprocess; [subprocess.Popen(['sleep', '9']) for _ in [0] * 99]",
    "SANDBOX_DISK_BYTES": "[open(str(n), 'wb').write(bytes(16 << 20)) for n in range(64)]",
    "SANDBOX_FILES": "[open(str(n), 'w').close() for n in range(50_000)]",
    "SANDBOX_OUTPUT_BYTES": "[print('x' * 1000) for _ in range(1_000_000)]",
}


async def gigabyte():
    for _ in range(1024):
        yield b"x" * _MB


async def endless(received):
    response = web.StreamResponse()
    await response.prepare(received.request)
    with suppress(ConnectionError):
        async for chunk in gigabyte():
            await response.write(chunk)
    return response


def inflating():
    packed = io.BytesIO(workbook(S=[["a"], [1]]))
    with zipfile.ZipFile(packed, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", bytes(512 * _MB))
    return packed.getvalue()


def cases(user):
    """By limit, what goes past it."""
    api, as_json = user.api, {"content-type": "application/json"}

    def saving(content):
        return lambda: api.put("/workflows/flow", content=content)

    def importing(content):
        return lambda: api.post("/tables/t/import", content=content)

    def running(nodes, value=None):
        async def run():
            await user.publish(nodes)
            return await api.post("/workflows/flow/runs", json={"input": value, "wait": 600})

        return run

    note, chat = set_state({}), {"start": {"type": "chat_trigger", "next": "step"}}
    nodes = {f"n{number}": note for number in range(10_000)}
    each = {"start": start("each"), "each": split("a"), "a": note | {"next": "b"}, "b": collect()}
    again = loop("true", "a", max_iterations=10**9)
    forever = {"start": start("again"), "again": again, "a": note | {"next": "again"}}
    indexed = {"file_name": "long.txt", "wait": True}
    return {
        "BODY_BYTES": lambda: user.hook(content=gigabyte()),
        "FILE_BYTES": lambda: api.post("/files", content=gigabyte()),
        "NESTING": lambda: user.hook(content=b"[" * 5_000_000, headers=as_json),
        "WORKFLOW_BYTES": saving("# " * 4 * _MB),
        "WORKFLOW_BYTES, by aliases": saving(_ALIASES),
        "NODES": lambda: user.save(nodes),
        "VALUE_BYTES": running(one_step(type="http", connection="shop", url="/")),
        "SPLIT_ITEMS": running(each, [0] * 1_000_000),
        "RUN_STEPS": running(forever),
        "DEPTH": running(one_step(type="message_agent", workflow="flow") | chat, "Again"),
        "TABLE_ROWS": importing("a,b\n" + "1,2\n" * 5_000_000),
        "TABLE_COLUMNS": importing((",".join(f"c{n}" for n in range(100_000)) + "\n") * 2),
        "TABLE_ROW_BYTES": importing(json.dumps({"a": "x" * 20 * _MB})),
        "TABLE_UNPACKED_BYTES": importing(inflating()),
        "DOCUMENT_CHARS": lambda: api.post(
            "/workflows/flow/documents", params=indexed, content="word " * 8_000_000
        ),
        **{
            limit: running(one_step(type="code", code=f"def main(_):\n    {code}"))
            for limit, code in _SANDBOXED.items()
        },
    }


async def benchmark(options):
    seconds, sizes = {}, {}
    with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder)) as deployment:
        deployment.environment |= {"SABAR_LEASE_SECONDS": "10", "SABAR_MAX_RUN_STEPS": "10000"}
        worker = deployment.all_in_one()
        await asyncio.to_thread(worker.start)
        process = psutil.Process(worker.pid)
        # The soft limit alone: the programs that the worker starts set their own.
        process.rlimit(psutil.RLIMIT_DATA, (options.megabytes * _MB, psutil.RLIM_INFINITY))
        async with ToolServer(endless) as shop, User(worker.url, deployment.admin_key) as user:
            await user.connect("shop", "http", base_url=shop.url)
            await user.publish(echo(), "echo")
            for name, attempt in cases(user).items():
                began = time.perf_counter()
                answer = (await attempt()).text
                seconds[name] = time.perf_counter() - began
                sizes[name] = process.memory_info().rss / 1e6
                if f"SABAR_MAX_{name.partition(',')[0]}" not in answer:
                    raise SystemExit(f"{name} was not refused: {answer[:300]} {answer[-600:]}")
                if (await user.hook(json=1)).json()["status"] != "succeeded":
                    raise SystemExit(f"No run completed after {name}")
    return {"seconds": seconds, "MB afterwards": sizes}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1024, help="the cap")
    parser.add_argument("--json", action="store_true")
    report(benchmark, parser.parse_args())
