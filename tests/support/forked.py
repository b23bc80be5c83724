"""Run a Python module as a process, forked from a parent that has done the imports.

Importing is nine tenths of the start of a service or a command, and the tests start hundreds.
"""

import asyncio
import gc
import multiprocessing
import os
import runpy
import socket
import subprocess
import sys
import tempfile
import threading
import time
from importlib.metadata import entry_points
from pathlib import Path

from sabar import cli
from sabar.cli.local.processes import Process


def preloaded_modules():
    """Yield what the parent imports: installed services, blocks and kinds, and the commands."""
    points = entry_points()
    groups = sorted(group for group in points.groups if group.startswith("sabar."))
    yield from (point.module for group in groups for point in points.select(group=group))
    for file in sorted(Path(cli.__file__).parent.glob("*/[!_]*.py")):
        # runpy warns of a module that was imported before it is run.
        if "__main__" not in file.read_text():
            yield f"sabar.cli.{file.parent.name}.{file.stem}"
    yield from ("sabar.cli.main", __name__, "pytest")
    yield from ("anyio._backends._asyncio", "genai_prices.data", "httpcore")
    yield from ("openai.resources.chat", "openai.resources.responses")
    # The services import these on first use. That pays only in a run of the whole suite.
    if "PYTEST_XDIST_WORKER" in os.environ:
        yield from ("anthropic.resources.messages", "google.genai", "mcp", "asyncssh")


_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([*preloaded_modules()])
# multiprocessing reads a child's status from a pipe, which only one thread may do.
_LOCK = threading.Lock()


class Forked(Process):
    """A `Process` whose command is a module and its arguments.

    A socket among the arguments arrives as its descriptor.
    """

    def _open(self, output):
        return _Child(
            self.command, {**os.environ, **self.env}, (os.devnull, output.name, output.name)
        )


async def run_forked(command, environment, cwd, stdin, timeout):
    """Run a module to its end. Return its exit status, standard output and standard error."""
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
    """A forked process, with the part of `Popen` that `Process` uses."""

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
    # A collection would copy every page that is shared with the parent.
    gc.freeze()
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
