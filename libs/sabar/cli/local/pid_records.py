"""Record started processes, so that the next start can end those that were left behind."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil

from sabar.cli.local.progress import show_status

# Linux derives start times from its boot time, which moves a little as the clock is adjusted.
_CLOCK_SLACK = 1.0
_EXIT_TIMEOUT = 10.0


def write_record(record: Path, pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        record.write_text(f"{pid} {psutil.Process(pid).create_time()}\n")


def kill_orphan(record: Path) -> None:
    """Kill the recorded process with its group, unless its pid now belongs to another."""
    # A ValueError is a record that was cut short.
    with suppress(ValueError, psutil.Error, ProcessLookupError, PermissionError):
        pid, started = record.read_text().split()
        process = psutil.Process(int(pid))
        if abs(process.create_time() - float(started)) <= _CLOCK_SLACK and _running(process):
            show_status(f"Ending {record.stem} (pid {pid}), left over from an earlier start")
            os.killpg(process.pid, signal.SIGKILL)
            deadline = time.monotonic() + _EXIT_TIMEOUT
            while _running(process) and time.monotonic() < deadline:
                time.sleep(0.02)
    record.unlink(missing_ok=True)


def _running(process: psutil.Process) -> bool:
    # In a container an orphan may stay a zombie. It holds its files until its last thread ends.
    return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
