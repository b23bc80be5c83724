"""Holding the program to the limits that the kernel counts only for one process, or not at all."""

import os
import select
import time

from . import OUT_OF_MEMORY, WORKSPACE

_LOOK_SECONDS = 0.02
_SIGKILL = 9
_PAGE = os.sysconf("SC_PAGE_SIZE")
_WRITABLE = (WORKSPACE, "/tmp", "/dev/shm")
_SCRATCH_FILES = 20
"""Times the files that can be kept. Even an empty one takes the kernel's memory."""


class Watch:
    def __init__(self, limits: dict[str, int], program: int, printed: int, returned: int) -> None:
        self._limits = limits
        self._program = program
        self.printed, self.returned = bytearray(), bytearray()
        self._pipes = {printed: self.printed, returned: self.returned}
        self.status: int | None = None
        self.limit: str | None = None

    def until_the_end(self) -> None:
        """Returns with every other process gone, so that the files hold still."""
        ended, began = os.pidfd_open(self._program), time.monotonic()
        looked = began
        while self.status is None and not self.limit:
            self._read(_LOOK_SECONDS, ended)
            self._reap(os.WNOHANG)
            now = time.monotonic()
            if self.status is None and now - began > self._limits["seconds"]:
                self.limit = "seconds"
            elif self.status is not None or now - looked >= _LOOK_SECONDS:
                looked, self.limit = now, self.limit or self._passed()
        try:
            os.kill(-1, _SIGKILL)
        except ProcessLookupError:
            pass
        self._reap(0)
        while self._read(0):
            pass

    def _read(self, seconds: float, *others: int) -> bool:
        ready = select.select([*self._pipes, *others], [], [], seconds)[0]
        for pipe in self._pipes.keys() & ready:
            taken = self._pipes[pipe]
            taken += os.read(pipe, 1 << 16)
            name = "output" if taken is self.printed else "value"
            if len(taken) > self._limits[name]:
                self.limit = self.limit or name
                del self._pipes[pipe]
        return bool(ready)

    def _reap(self, options: int) -> None:
        try:
            while (ended := os.waitpid(-1, options))[0]:
                if ended[0] == self._program:
                    self.status = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            pass

    def _passed(self) -> str | None:
        pids = [name for name in os.listdir("/proc") if name.isdigit() and name != "1"]
        # After the name, which may hold anything: the threads are field 17, the pages field 21.
        stats = [_text(f"/proc/{pid}/stat").rpartition(b")")[2].split() for pid in pids]
        if sum(int(stat[17]) for stat in stats if stat) > self._limits["processes"]:
            return "processes"
        resident = {p: int(stat[21]) * _PAGE for p, stat in zip(pids, stats, strict=True) if stat}
        most = self._limits["memory"]
        if self.status == OUT_OF_MEMORY or (
            sum(resident.values()) > most and sum(map(_share, resident.items())) > most
        ):
            return "memory"
        for path in _WRITABLE:
            disk = os.statvfs(path)
            if not disk.f_bfree:
                return "disk"
            if disk.f_files - disk.f_ffree > self._limits["files"] * _SCRATCH_FILES:
                return "files"
        return None


def _share(process: tuple[str, int]) -> int:
    """Slower to read than the resident size, but pages that forks have in common count once."""
    pid, resident = process
    proportional = _text(f"/proc/{pid}/smaps_rollup").partition(b"\nPss:")[2]
    return int(proportional.split()[0]) * 1024 if proportional else resident


def _text(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""
