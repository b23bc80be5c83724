"""A Python module as a process, forked from a server that has done the imports.

Importing is nine tenths of a service's start, and the tests start over a hundred. The same
holds for a command.
"""

import asyncio
import multiprocessing
import os
import runpy
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from sabar.cli.local.processes import Process

_SERVICES = ("api", "approval", "guardrail", "model_gateway", "orchestrator", "tool_executor")
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *(f"sabar_{name}.main" for name in (*_SERVICES, "trigger")),
        *(
            "sabar.cli.main",
            "sabar.cli.hosting.serve",
            "sabar.runtime.hosting.host",
            "genai_prices.data",
        ),
        "sabar_model_gateway.providers.channels.openai_sdk",
        "tests.support.forked",
    ]
)
# multiprocessing reads a child's status from a pipe, which only one thread may do.
_LOCK = threading.Lock()


class Forked(Process):
    """`command` is a module and its arguments. A socket among them arrives as its descriptor."""

    def _open(self, output):
        return _Child(
            self.command, {**os.environ, **self.env}, (os.devnull, output.name, output.name)
        )


async def run_forked(command, environment, cwd, stdin, timeout):
    """Runs a module to its end, and gives its status, its output and its errors."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        for stream, content in zip(streams, (stdin, "", ""), strict=True):
            stream.write_bytes(content.encode())
        child = await asyncio.to_thread(_Child, command, environment, streams, cwd)
        try:
            await asyncio.to_thread(child.wait, timeout)
        finally:
            child.kill()
        return child.returncode, *(stream.read_bytes().decode() for stream in streams[1:])


class _Child:
    """As much of `Popen` as `Process` uses."""

    def __init__(self, *arguments):
        self._process = _CONTEXT.Process(target=_run, args=arguments, daemon=True)
        with _LOCK:
            self._process.start()
        self.pid = self._process.pid
        self.kill, self.terminate = self._process.kill, self._process.terminate

    def poll(self):
        with _LOCK:
            return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        began = time.monotonic()
        while self.poll() is None:
            if timeout is not None and time.monotonic() - began > timeout:
                raise subprocess.TimeoutExpired(self._process.name, timeout)
            time.sleep(0.005)


def _run(command, environment, streams, cwd="."):
    os.setsid()
    os.chdir(cwd)
    for descriptor, stream in enumerate(streams):
        os.dup2(os.open(stream, os.O_RDWR | os.O_APPEND), descriptor)
    # multiprocessing has put another file in its place.
    sys.stdin = os.fdopen(0)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = [str(w.detach() if isinstance(w, socket.socket) else w) for w in command]
    runpy.run_module(command[0], run_name="__main__", alter_sys=True)
