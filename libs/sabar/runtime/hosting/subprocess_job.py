"""Process a user's file in a subprocess, where it can neither stall nor crash the service.

That process imports this too, so this imports little.
"""

import asyncio
import json
import os
import resource
import signal
import sys
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from typing import Any

_INHERITED = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "HOME")
_PIECE_BYTES = 256 * 1024


async def run_in_subprocess(module: str, job: dict[str, Any], content: bytes) -> tuple[int, bytes]:
    """Run a module within the job's `seconds` and `bytes`. Gives its status and output."""
    async with _started(module, job) as process:
        output, _ = await process.communicate(f"{json.dumps(job)}\n".encode() + content)
    return await process.wait(), output


async def stream_through_subprocess(
    module: str,
    job: dict[str, Any],
    content: AsyncIterable[bytes],
    take: Callable[[bytes], Awaitable[None]],
) -> int:
    """Like `run_in_subprocess`, with neither the content nor the output whole in this process."""

    async def feed(stdin: asyncio.StreamWriter) -> None:
        # It may end before it has read everything. uvloop then raises RuntimeError.
        with closing(stdin), suppress(ConnectionError, RuntimeError):
            stdin.write(f"{json.dumps(job)}\n".encode())
            async for piece in content:
                stdin.write(piece)
                await stdin.drain()

    async with _started(module, job) as process:
        assert process.stdin
        assert process.stdout
        feeding = asyncio.create_task(feed(process.stdin))
        try:
            while piece := await process.stdout.read(_PIECE_BYTES):
                await take(piece)
            await feeding
            return await process.wait()
        finally:
            feeding.cancel()


@asynccontextmanager
async def _started(module: str, job: dict[str, Any]) -> AsyncIterator[asyncio.subprocess.Process]:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", module),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        # NumPy, which some readers import, would reserve memory for every core.
        env={name: os.environ[name] for name in _INHERITED if name in os.environ}
        | {"OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,
    )
    try:
        async with asyncio.timeout(job["seconds"]):
            yield process
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
        status = await process.wait()
    if status == -signal.SIGTERM:
        from sabar.contracts.failures import SabarError

        raise SabarError("unavailable", "The machine is shutting down", retryable=True)


def take_job() -> dict[str, Any]:
    """In the subprocess: read the job and apply its limits. The content follows on stdin."""
    job: dict[str, Any] = json.loads(sys.stdin.buffer.readline())
    # The limit on CPU ends this process even if the service that waits for it was killed.
    limits = {resource.RLIMIT_CPU: job["seconds"] + 1, resource.RLIMIT_AS: job["bytes"]}
    for kind, most in (limits | {resource.RLIMIT_CORE: 0}).items():
        with suppress(ValueError):  # The machine's own limit is lower.
            resource.setrlimit(kind, (most, most))
    return job
