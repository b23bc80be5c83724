"""The `files` of a poll's context. A poll belongs to no run, so they are held in memory."""

from pydantic_core import to_json

from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.values import FileRef
from sabar.runtime.runs.trigger_events import PendingFiles
from sabar.runtime.runs.trigger_secrets import TriggerSecrets

_LARGEST_FILES_HELD = 4


class PollFiles:
    """Implements `Files`."""

    def __init__(self, limits: Limits, secrets: TriggerSecrets) -> None:
        self.pending = PendingFiles()
        self._limits = limits
        self._secrets = secrets
        self._saved: list[FileRef] = []
        self._refused: dict[str, SabarError] = {}
        self._bytes = 0

    async def at_hand(self) -> list[FileRef]:
        return list(self._saved)

    async def read(self, file: str) -> bytes:
        if file not in self.pending.by_id:
            raise SabarError("not_found", f"There is no file '{file}'")
        return self.pending.by_id[file].content

    async def read_held(self, file: str) -> bytes:
        return await self.read(file)

    async def save(self, name: str, content_type: str, content: bytes) -> FileRef:
        name = self._secrets.scrub(name)
        try:
            if len(content) > self._limits.max_file_bytes:
                raise self._limits.exceeded("max_file_bytes", f"The file '{name}'")
            self._secrets.check_file(content)
        except SabarError as error:
            # Raising here would fail the whole poll, for ever. `check` refuses only its item.
            file = self.pending.add(name, content_type, b"")
            self._refused[file.file] = error.with_traceback(None)
            return file
        self._bytes += len(content)
        if self._bytes > (most := _LARGEST_FILES_HELD * self._limits.max_file_bytes):
            message = f"A poll's files may take {most:,} bytes in all. Read fewer items at a time"
            raise SabarError("too_large", message)
        self._saved.append(self.pending.add(name, content_type, content))
        return self._saved[-1]

    def check(self, event: Json) -> None:
        """Raise if the event names a file that could not be kept."""
        content = to_json(event) if self._refused else b""
        for file, error in self._refused.items():
            if file.encode() in content:
                raise error
