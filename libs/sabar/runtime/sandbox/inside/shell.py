"""Becoming Bash."""

import os
import signal


def run_shell(command: str) -> None:
    # Python ignores this signal, and `yes | head` counts on it.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # As a file, since an argument holds 128 KB at most.
    with open("/tmp/command", "w") as script:
        script.write(command)
    os.execvp("bash", ["bash", "/tmp/command"])
