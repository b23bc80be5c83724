"""A Python module as a process, forked from a server that has done the imports.

Importing is nine tenths of a service's start, and the tests start over a hundred.
"""

import multiprocessing
import os
import runpy
import socket
import subprocess
import sys
import threading
import time

from sabar.cli.local.processes import Process

_SERVICES = ("api", "approval", "guardrail", "model_gateway", "orchestrator", "tool_executor")
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *(f"sabar_{name}.main" for name in (*_SERVICES, "trigger")),
        *("sabar.cli.main", "sabar.cli.serving", "sabar.runtime.host", "genai_prices.data"),
        "sabar_model_gateway.providers.channels.openai_sdk",
        "tests.support.forked",
    ]
)
# multiprocessing reads a child's status from a pipe, which only one thread may do.
_LOCK = threading.Lock()


class Forked(Process):
    """`command` is a module and its arguments. A socket among them arrives as its descriptor."""

    def _open(self, output):
        return _Child(self.command, {**os.environ, **self.env}, output.name)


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


def _run(command, environment, log):
    os.setsid()
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    for descriptor in (1, 2):
        os.dup2(output, descriptor)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = [str(w.detach() if isinstance(w, socket.socket) else w) for w in command]
    runpy.run_module(command[0], run_name="__main__", alter_sys=True)
