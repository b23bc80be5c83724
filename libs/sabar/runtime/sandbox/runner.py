"""Running a program on some files, in a sandbox made for that one call."""

import ast
import asyncio
import io
import marshal
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from sabar.contracts.failures import SabarError
from sabar.contracts.sandbox import Program, ProgramResult, tail
from sabar.contracts.values import parse_json
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.sandbox import layout
from sabar.runtime.sandbox.process import NOBODY, Bubblewrap, unavailable
from sabar.runtime.sandbox.syscalls import compiled_filter

_LIMITS = {
    "memory": ("max_sandbox_memory_bytes", "The code's memory"),
    "processes": ("max_sandbox_processes", "The number of the code's processes and threads"),
    "disk": ("max_sandbox_disk_bytes", "The size of the code's files"),
    "files": ("max_sandbox_files", "The number of the code's files and folders"),
    "output": ("max_sandbox_output_bytes", "What the code printed"),
    "value": ("max_value_bytes", "What the code returned"),
}
_NAMED = 5
_FIRST = "from sabar_sandbox.first import main; main()"


@dataclass(frozen=True)
class Item:
    """A file or, without content, a folder."""

    content: bytes | None
    executable: bool = False


@dataclass(frozen=True)
class Result:
    ran: ProgramResult
    changed: dict[str, Item]
    removed: list[str]


class _Report(BaseModel):
    limit: str | None
    status: int
    printed: int
    returned: int
    unplaced: list[str]
    changed: list[tuple[str, int | None, bool]] = []
    removed: list[str] = []
    unkept: list[str] = []


class Runner:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Threads of its own: a full pool must not hold up name look-ups, which use the loop's.
        self._threads = ThreadPoolExecutor(settings.sandbox_slots, "sandbox")
        self._compiling: subprocess.Popen[bytes] | None = None

    async def run(self, program: Program, files: Mapping[str, Item], seconds: float) -> Result:
        """Raises if it passes a limit, and then nothing that it wrote is kept."""
        loop, seconds = asyncio.get_running_loop(), min(seconds, self._settings.max_sandbox_seconds)
        if "_recipe" not in vars(self):
            await loop.run_in_executor(self._threads, lambda: self._recipe)
        sandbox = Bubblewrap(*self._recipe)

        def work() -> Result:
            contents = (item.content or b"" for item in files.values())
            reply = sandbox.run([self._job(program, files, seconds), *contents], seconds)
            return self._result(io.BytesIO(reply), seconds)

        try:
            return await loop.run_in_executor(self._threads, work)
        finally:
            sandbox.stop()

    def compile_packages(self) -> None:
        """Once, in the background. A sandbox cannot save bytecode, and would compile each time."""
        if self._compiling is None and "_recipe" in vars(self):
            folders = [path for path in self._packages.values() if os.access(path, os.W_OK)]
            command = [sys.executable, "-I", "-m", "compileall", "-qq", "-x", "/tests/", os.devnull]
            self._compiling = subprocess.Popen([*command, *folders], stdin=subprocess.DEVNULL)
            os.setpriority(os.PRIO_PROCESS, self._compiling.pid, 19)

    def close(self) -> None:
        if self._compiling:
            self._compiling.terminate()
            self._compiling.wait()

    @cached_property
    def _packages(self) -> dict[str, Path]:
        return layout.packages(self._settings.sandbox_packages)

    @cached_property
    def _recipe(self) -> tuple[str, list[str], bytes]:
        if sys.platform != "linux":
            raise unavailable("bubblewrap needs Linux")
        if not (program := shutil.which(self._settings.bwrap)):
            raise unavailable(
                f"there is no '{self._settings.bwrap}'. The server's administrator can install "
                "bubblewrap 0.8 or later, or give its path (SABAR_BWRAP)"
            )
        words = layout.mounts(self._packages, self._settings.max_sandbox_disk_bytes)
        for name, value in layout.ENVIRONMENT.items():
            words += ["--setenv", name, value]
        words += ["--", str(layout.PYTHON), "-SP", "-c", _FIRST]
        return str(Path(program).absolute()), words, compiled_filter()

    def _job(self, program: Program, files: Mapping[str, Item], seconds: float) -> bytes:
        limits = {name: getattr(self._settings, limit) for name, (limit, _) in _LIMITS.items()}
        entries = [
            (path, None if item.content is None else len(item.content), item.executable)
            for path, item in files.items()
        ]
        user = NOBODY if os.getuid() == 0 else None
        return marshal.dumps(
            {**dict(program), **limits, "seconds": seconds, "user": user, "entries": entries}
        )

    def _result(self, reply: io.BytesIO, seconds: float) -> Result:
        report = _Report.model_validate(ast.literal_eval(reply.readline().decode()))
        printed = reply.read(report.printed).decode(errors="replace")
        if report.limit:
            raise self._stopped(report.limit, seconds, printed)
        returned = reply.read(report.returned)
        value = parse_json(returned or "null", self._settings, "What the code returned")
        changed = {
            path: Item(None if size is None else reply.read(size), executable)
            for path, size, executable in report.changed
        }
        notes = (
            *note("Could not be put in the workspace", report.unplaced),
            *note("Not kept, being no plain file with a plain name", report.unkept),
        )
        # As a shell gives it, for a process that a signal ended.
        status = report.status if report.status >= 0 else 128 - report.status
        ran = ProgramResult(status=status, printed=printed, value=value, notes=notes)
        return Result(ran, changed, report.removed)

    def _stopped(self, limit: str, seconds: float, printed: str) -> SabarError:
        code = "sandbox_limit"
        if limit != "seconds":
            reason = str(self._settings.exceeded(*_LIMITS[limit]))
        elif seconds < self._settings.max_sandbox_seconds:
            code, reason = "timeout", f"The code ran past its `timeout` of {seconds:g} s"
        else:
            code, reason = (
                "timeout",
                str(self._settings.exceeded("max_sandbox_seconds", "The code")),
            )
        last = f" It had printed:\n{tail(printed)}" if printed.strip() else ""
        return SabarError(code, f"{reason}. It was stopped, and its files are as before.{last}")


def note(subject: str, paths: list[str]) -> tuple[str, ...]:
    more = f" and {len(paths) - _NAMED:,} more" if len(paths) > _NAMED else ""
    return (f"{subject}: {', '.join(paths[:_NAMED])}{more}",) if paths else ()
