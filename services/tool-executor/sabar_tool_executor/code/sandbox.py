"""A call's sandbox: its workspace is read from MongoDB before the code, and stored after it."""

import asyncio
import itertools
import mimetypes
from collections.abc import Iterable
from pathlib import PurePosixPath

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.messages import RunAction
from sabar.contracts.sandbox import Program, ProgramResult
from sabar.contracts.values import FileRef
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.runs.files import FileAccess
from sabar.runtime.sandbox.runner import Item, Runner, note
from sabar.runtime.storage.workspaces import Workspace, WorkspaceEntry, Workspaces

_MOST_LISTED = 20
_PAGE = 4096
_LONGEST_NAME = 200
_TRANSFERS = 16
_SIGNATURES = {
    "image/png": b"\x89PNG",
    "image/jpeg": b"\xff\xd8\xff",
    "image/gif": b"GIF8",
    "image/webp": b"RIFF",
}


class CallSandbox:
    def __init__(
        self,
        files: FileAccess,
        workspaces: Workspaces,
        limits: Limits,
        runner: Runner | None,
        command: RunAction,
    ) -> None:
        self._workspaces = workspaces
        self._limits = limits
        self._runner = runner
        self._command = command
        self._files = files.for_call(command)
        self._transfers = asyncio.Semaphore(_TRANSFERS)

    async def run(self, program: Program) -> ProgramResult:
        if self._runner is None:
            message = "Only a block whose queue is `Queue.SANDBOX` can run code"
            raise SabarError("sandbox_unavailable", message)
        stored, arrived = await self._open() if program.workspace else (Workspace(), [])
        before = {kept.path: kept for kept in stored.entries.values()}
        given, left_out = self._fitting(before, arrived)
        items = await asyncio.gather(*map(self._read, given.values()))
        files = dict(zip(given, items, strict=True))
        result = await self._runner.run(program, files, self._command.timeout)
        self._runner.compile_packages()
        changed = {path: item for path, item in result.changed.items() if item != files.get(path)}
        for path, item in changed.items():
            if len(item.content or b"") > self._limits.max_file_bytes:
                raise self._limits.exceeded("max_file_bytes", f"The file '{path}'")
        made = await asyncio.gather(
            *(self._save(path, item, program.workspace) for path, item in changed.items())
        )
        placed = [kept for path, kept in given.items() if kept != before.get(path)]
        if program.workspace and (placed or made or result.removed):
            kept = [each for each in (*placed, *made) if each.path not in result.removed]
            taken = [each.file.file for each in placed if each.file in arrived and each.file]
            store = self._workspaces
            await retry_on_outage(lambda: store.change(self._command, kept, result.removed, taken))
        listed = [each for each in made if each.file and not _is_hidden(each.path)]
        # A step's folder is gone once it ends, so all that it made is listed.
        unlisted = [each.path for each in listed[_MOST_LISTED:]] if program.workspace else []
        notes = (
            *note(
                "Left out of the workspace, which is full (SABAR_MAX_SANDBOX_DISK_BYTES)", left_out
            ),
            *result.ran.notes,
            *note("Kept, but too many to give to the user (put them in an archive)", unlisted),
        )
        shown = tuple(each.file for each in listed[: len(listed) - len(unlisted)])
        return result.ran.model_copy(update={"files": shown, "notes": notes})

    async def _open(self) -> tuple[Workspace, list[FileRef]]:
        """The workspace, and the run's files that it has not had yet."""
        stored, received = await asyncio.gather(
            retry_on_outage(lambda: self._workspaces.of(self._command)),
            self._files.received(),
        )
        return stored, [file for file in received if file.file not in stored.taken]

    def _fitting(
        self, before: dict[str, WorkspaceEntry], arrived: list[FileRef]
    ) -> tuple[dict[str, WorkspaceEntry], list[str]]:
        """What the code starts with, and the names of what there is no room for."""
        limits, given, left_out = self._limits, dict[str, WorkspaceEntry](), []
        # A page is left free, as a full disk means that the code filled it.
        room = limits.max_sandbox_disk_bytes - _PAGE
        for kept in (*before.values(), *(WorkspaceEntry(path=_name(f), file=f) for f in arrived)):
            size = -(-kept.file.size // _PAGE) * _PAGE if kept.file else 0
            if size > room or len(given) >= limits.max_sandbox_files:
                left_out.append(kept.path)
                continue
            room -= size
            # The model knows a file by the name that it came with, so the newest gets that name.
            if older := given.get(kept.path):
                path = _free_name(kept.path, given)
                older, kept = (older, kept) if older.file else (kept, older)
                given[path] = older.model_copy(update={"path": path})
            given[kept.path] = kept
        return given, left_out

    async def _read(self, kept: WorkspaceEntry) -> Item:
        async with self._transfers:
            content = await self._files.read(kept.file.file) if kept.file else None
        return Item(content, kept.executable)

    async def _save(self, path: str, item: Item, in_workspace: bool) -> WorkspaceEntry:
        if item.content is None:
            return WorkspaceEntry(path=path, file=None)
        name, kind = PurePosixPath(path).name, _content_type(path, item.content)
        async with self._transfers:
            file = await self._files.save(name, kind, item.content, in_workspace=in_workspace)
        return WorkspaceEntry(path=path, file=file, executable=item.executable)


def _name(file: FileRef) -> str:
    """A sender chooses a file's name, which must not choose its place."""
    last = file.name.replace("\\", "/").rpartition("/")[2]
    name = "".join(letter if letter >= " " else "_" for letter in last)
    name = name.encode()[-_LONGEST_NAME:].decode(errors="ignore")
    return name if name.strip(".") else f"file{mimetypes.guess_extension(file.content_type) or ''}"


def _free_name(name: str, used: Iterable[str]) -> str:
    path = PurePosixPath(name)
    names = (f"{path.stem}.{number}{path.suffix}" for number in itertools.count(1))
    return next(each for each in names if each not in used)


def _is_hidden(path: str) -> bool:
    return any(part.startswith(".") or part == "__pycache__" for part in path.split("/"))


def _content_type(path: str, content: bytes) -> str:
    kind, encoding = mimetypes.guess_type(f"/{path}")
    # Images go to the model, whose provider would refuse the whole request for a false one.
    if not kind or encoding or not content.startswith(_SIGNATURES.get(kind, b"")):
        return "application/octet-stream"
    return kind
