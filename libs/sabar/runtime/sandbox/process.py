"""One bubblewrap process, from its start to its report. Blocks the thread that runs it."""

import json
import os
import signal
import subprocess
import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from sabar.contracts.failures import SabarError

NOBODY = 65534
_START_SECONDS = 15
_ISOLATED = (
    *("--unshare-all", "--unshare-user", "--hostname", "sandbox", "--cap-drop", "ALL"),
    *("--die-with-parent", "--new-session", "--as-pid-1"),
)


def unavailable(reason: str) -> SabarError:
    message = f"Sabar runs code only in a sandbox, and none can be made here: {reason}"
    return SabarError("sandbox_unavailable", message)


class Bubblewrap:
    def __init__(self, program: str, arguments: Sequence[str], syscalls: bytes) -> None:
        self._program = program
        self._arguments = arguments
        self._syscalls = syscalls
        self._lock = threading.Lock()
        self._first: int | None = None
        """A descriptor of the sandbox's process 1, whose end ends all the others."""
        self._stopped = False

    def stop(self) -> None:
        """From any thread, at any time."""
        with self._lock, suppress(ProcessLookupError):
            self._stopped = True
            if self._first is not None:
                signal.pidfd_send_signal(self._first, signal.SIGKILL)

    def run(self, given: Iterable[bytes], seconds: float) -> bytes:
        """What process 1 wrote, once it had said that the sandbox stands."""
        with ExitStack() as stack:
            job, rules, reply, complaints = (
                stack.enter_context(_in_memory(parts))
                for parts in (given, [self._syscalls], [], [])
            )
            process = self._start(stack, job, rules, reply, complaints)
            # A timer, because `wait` with a timeout polls, and would add to each call.
            overdue = threading.Timer(seconds + _START_SECONDS, self.stop)
            overdue.start()
            stack.callback(overdue.cancel)
            status = process.wait()
            reply.seek(0)
            complaints.seek(0)
            said = complaints.read().decode(errors="replace").strip()[-500:].rstrip(".")
            if not reply.read(1):
                reason = said or f"bubblewrap ended with status {status}"
                raise unavailable(f"{reason}. It needs bubblewrap 0.8 and user namespaces")
            if status:
                reason = said.rpartition("\n")[2] or f"status {status}"
                message = f"The sandbox ended before it could report ({reason})"
                raise SabarError("sandbox_failed", message)
            return reply.read()

    def _start(
        self, stack: ExitStack, job: IO[bytes], rules: IO[bytes], reply: IO[bytes], said: IO[bytes]
    ) -> "subprocess.Popen[bytes]":
        # The kernel does not count root's processes, so root's sandbox becomes another user.
        as_root = os.getuid() == 0
        (told, telling), (waiting, release) = _pipe(stack), _pipe(stack)
        options = ["--seccomp", str(rules.fileno()), "--info-fd", str(telling.fileno())]
        options += ["--userns-block-fd" if as_root else "--block-fd", str(waiting.fileno())]
        options += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"] if as_root else []
        try:
            process = subprocess.Popen(
                [self._program, *_ISOLATED, *options, *self._arguments],
                stdin=job,
                stdout=reply,
                stderr=said,
                pass_fds=[each.fileno() for each in (rules, telling, waiting)],
                env={},
                cwd="/",
                start_new_session=True,  # Ctrl-C is for the worker, which lets its calls finish.
            )
        except OSError as error:
            raise unavailable(f"{self._program} cannot be run ({error.strerror})") from None
        stack.enter_context(process)
        stack.callback(self._let_go)
        telling.close()
        if info := told.read():
            self._adopt(json.loads(info)["child-pid"], as_root)
            release.write(b"\n")
        return process

    def _adopt(self, pid: int, as_root: bool) -> None:
        try:
            with self._lock:
                self._first = os.pidfd_open(pid)
            for name in ("uid_map", "gid_map") if as_root else ():
                Path(f"/proc/{pid}/{name}").write_text(f"0 0 1\n{NOBODY} {NOBODY} 1\n")
        except ProcessLookupError:
            return  # It has failed already, and says why itself.
        except OSError as error:
            if self._first is None:
                os.kill(pid, signal.SIGKILL)
            raise unavailable(f"its first process cannot be set up ({error.strerror})") from None
        if self._stopped:
            self.stop()

    def _let_go(self) -> None:
        self.stop()
        with self._lock:
            if self._first is not None:
                os.close(self._first)
            self._first = None


def _pipe(stack: ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    out, into = os.pipe()
    return stack.enter_context(os.fdopen(out, "rb")), stack.enter_context(os.fdopen(into, "wb", 0))


def _in_memory(parts: Iterable[bytes]) -> IO[bytes]:
    file = os.fdopen(os.memfd_create("sandbox"), "w+b")
    file.writelines(parts)
    file.seek(0)
    return file
