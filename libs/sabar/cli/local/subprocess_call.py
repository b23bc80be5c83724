"""Call a function in a short-lived interpreter.

Download clients take hundreds of megabytes that Python never gives back, and the caller goes on
to supervise the platform for as long as it runs.
"""

import importlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import redirect_stdout

from sabar.contracts.failures import SabarError


def call_in_subprocess(function: Callable[..., str], *arguments: str) -> str:
    """Return what a module-level `function` returns, or raise its `SabarError`."""
    command = [sys.executable, "-P", "-m", __name__, function.__module__, function.__name__]
    child = subprocess.run([*command, *arguments], stdout=subprocess.PIPE, check=False)
    if child.returncode:
        raise SabarError(
            "fetch_failed",
            f"The download ended early with status {child.returncode}. "
            "Check the free memory and disk space, then try again.",
        )
    outcome: dict[str, str] = json.loads(child.stdout)
    if "code" in outcome:
        raise SabarError(outcome["code"], outcome["message"])
    return outcome["result"]


def _answer(module: str, function: str, *arguments: str) -> dict[str, str]:
    try:
        with redirect_stdout(sys.stderr):
            return {"result": getattr(importlib.import_module(module), function)(*arguments)}
    except SabarError as error:
        return {"code": error.failure.code, "message": error.failure.message}


if __name__ == "__main__":
    # Ctrl-C ends this process without a traceback; the caller gets it too and reports it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    print(json.dumps(_answer(*sys.argv[1:])), flush=True)
    # The clients' native threads outlive the call, and can crash an interpreter that shuts down.
    os._exit(0)
