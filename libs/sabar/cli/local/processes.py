"""Child processes, and the supervisor that keeps them running."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Self

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.pid_records import write_record
from sabar.cli.local.progress import show_status
from sabar.contracts.failures import SabarError

# Kills a process group when its input closes, which the kernel sees to however this process ends.
# Linux's parent-death signal would follow the starting thread instead, and miss grandchildren.
_WATCHDOG = ("/bin/sh", "-c", 'read _; kill -s KILL -- "-$1"', "sabar-tether")

_LOG_ROTATION_BYTES = 10_000_000
_LOG_TAIL_BYTES = 2500

_FIRST_BACKOFF = 0.25
_MAX_BACKOFF = 15.0
_HEALTHY_AFTER = 30.0


class Process:
    """A program in a session of its own, which cannot outlive the process that started it.

    `env` adds to this process's environment. Without `log`, output is inherited. `ready` is polled
    after a start. `grace` is the time between SIGTERM and SIGKILL.
    """

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        log: Path | None = None,
        pass_fds: Sequence[int] = (),
        ready: Callable[[], bool] = lambda: True,
        grace: float = 15.0,
    ) -> None:
        self.name = name
        self.command = command
        self.env = env or {}
        self.log = log
        self.pass_fds = pass_fds
        self.grace = grace
        self.pid_file: Path | None = None
        self._ready = ready
        self._child: subprocess.Popen[bytes] | None = None
        self._tether: subprocess.Popen[bytes] | None = None
        self._log_start = 0
        self._kill_at = 0.0
        self._lock = threading.RLock()

    @property
    def pid(self) -> int:
        """The id of the latest start."""
        if self._child is None:
            raise RuntimeError(f"{self.name} has not been started")
        return self._child.pid

    @property
    def alive(self) -> bool:
        with self._lock:
            if self._child and self._child.poll() is None:
                return True
            self._kill_descendants()
            return False

    @property
    def ending(self) -> str:
        """How the latest start ended, as words to follow its name."""
        status = self._child.returncode if self._child else None
        if status is not None and status < 0:
            return f"was killed by signal {-status}"
        return f"exited with status {status}"

    def start(self, timeout: float = 120.0) -> None:
        self.launch()
        self.wait_ready(timeout)

    def launch(self) -> None:
        """Start without waiting for readiness."""
        with self._lock:
            if self.alive:
                return
            try:
                self._prepare()
                self._spawn()
            except OSError as error:
                raise SabarError("start_failed", f"Cannot start {self.name}: {error}") from error

    def wait_ready(self, timeout: float = 120.0) -> None:
        deadline = time.monotonic() + timeout
        while self.alive:
            if self._ready():
                return
            if time.monotonic() > deadline:
                self.kill()
                raise self._start_failure(f"was not ready after {timeout:g} s")
            time.sleep(0.05)
        raise self._start_failure(f"{self.ending} while starting")

    def stop(self) -> None:
        self.ask_to_stop()
        self.wait_stopped()

    def ask_to_stop(self) -> None:
        self._kill_at = time.monotonic() + self.grace
        if self._child:
            self._child.terminate()

    def wait_stopped(self) -> None:
        """Wait for what is left of the grace period, then kill."""
        try:
            if self._child:
                self._child.wait(max(0.0, self._kill_at - time.monotonic()))
        except subprocess.TimeoutExpired:
            show_status(f"{self.name} did not stop within {self.grace:g} s; killing it")
        finally:
            self.kill()

    def kill(self) -> None:
        with self._lock:
            if self._child:
                self._child.kill()
                self._child.wait()
            self._kill_descendants()

    def hang(self) -> str | None:
        """Say how the running program has stopped working, if only a restart would mend that."""
        return None

    def _prepare(self) -> None:
        """Runs before every start, for a subclass to put back what its program needs."""

    def _spawn(self) -> None:
        if self.log and self.log.exists() and self.log.stat().st_size > _LOG_ROTATION_BYTES:
            self.log.replace(f"{self.log}.1")
        with self.log.open("ab") if self.log else nullcontext() as output:
            self._log_start = output.tell() if output else 0
            self._child = self._open(output)
        if self.pid_file:
            # A full disk must not keep a worker from starting. Its tether still ends it.
            with suppress(OSError):
                write_record(self.pid_file, self.pid)
        self._tether = subprocess.Popen(
            [*_WATCHDOG, str(self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _open(self, output: BinaryIO | None) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self.command,
            env={**os.environ, **self.env},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=self.pass_fds,
            start_new_session=True,
        )

    def _kill_descendants(self) -> None:
        """End whatever the dead child had started, before its group's id can be reused."""
        if self._tether is None:
            return
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._tether.kill()
        self._tether.communicate()
        self._tether = None
        if self.pid_file:
            self.pid_file.unlink(missing_ok=True)

    def _start_failure(self, what: str) -> SabarError:
        if self.log is None:
            return SabarError("start_failed", f"{self.name} {what}. Its output above may say why.")
        with self.log.open("rb") as log:
            log.seek(max(self._log_start, self.log.stat().st_size - _LOG_TAIL_BYTES))
            tail = log.read().decode(errors="replace").strip()
        return SabarError("start_failed", f"{self.name} {what}. The end of {self.log}:\n{tail}")


@dataclass
class _SupervisedProcess:
    process: Process
    started: float = field(default_factory=time.monotonic)
    backoff: float = _FIRST_BACKOFF
    restart_at: float | None = None

    def restart_if_broken(self) -> None:
        hang = None
        if self.process.alive:
            if not (hang := self.process.hang()):
                return
            self.process.kill()
        now = time.monotonic()
        if self.restart_at is None:
            if now - self.started > _HEALTHY_AFTER:
                self.backoff = _FIRST_BACKOFF
            self._schedule(f"{self.process.name} {hang or self.process.ending}")
        elif now >= self.restart_at:
            self.started, self.restart_at = now, None
            try:
                self.process.launch()
            except SabarError as error:
                self._schedule(str(error))

    def _schedule(self, reason: str) -> None:
        delay, self.backoff = self.backoff, min(self.backoff * 2, _MAX_BACKOFF)
        self.restart_at = time.monotonic() + delay
        log = f" (see {self.process.log})" if self.process.log else ""
        # A closed stderr must not end supervision.
        with suppress(OSError, SystemExit):
            show_status(f"{reason}; restarting it in {delay:g} s{log}")


class Supervisor:
    """Restarts its processes from a background thread, until the `with` block ends.

    Use it inside `folder.lock()`, which ends the processes that a killed supervisor recorded.
    """

    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self._groups: list[Sequence[Process]] = []
        self._watched: list[_SupervisedProcess] = []
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="supervisor", daemon=True)
        self._watcher.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self, *group: Process, timeout: float = 120.0) -> None:
        """Start processes side by side and return once all are ready. Names must be unique."""
        self._groups.append(group)
        for process in group:
            process.pid_file = self._folder.pid_file(process.name)
            process.launch()
        for process in group:
            process.wait_ready(timeout)
        self._watched += [_SupervisedProcess(process) for process in group]

    def stop(self) -> None:
        """Stop the groups, last first. A second Ctrl-C kills whatever is still running."""
        self._stopping.set()
        try:
            self._watcher.join()
            for group in reversed(self._groups):
                for process in group:
                    process.ask_to_stop()
                for process in group:
                    process.wait_stopped()
        finally:
            while self._groups:
                for process in self._groups.pop():
                    process.kill()

    def _watch(self) -> None:
        while not self._stopping.wait(0.2):
            for watched in self._watched:
                watched.restart_if_broken()
