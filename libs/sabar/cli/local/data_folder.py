"""The folder that holds one local installation: its databases, secrets, logs and pid records."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sabar.cli.local.pid_records import kill_orphan
from sabar.contracts.failures import SabarError


class DataFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser().resolve()
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            # A folder with other things in it keeps its mode: what Sabar adds is private anyway.
            if not any(self.path.iterdir()) and self.path.stat().st_uid == os.geteuid():
                self.path.chmod(0o700)
            self._pids = self.subfolder("pids")
        except OSError as error:
            raise SabarError(
                "data_folder_unusable",
                f"Cannot keep data in {self.path}: {error.strerror}. "
                "Choose another folder with --data.",
            ) from error

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Take the folder for this process, and end what a killed holder left running."""
        descriptor = os.open(self.path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, "r+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SabarError(
                    "data_folder_in_use",
                    f"Sabar is already running on {self.path} (pid {file.read() or 'unknown'}). "
                    "Stop it first, unless you meant another folder (--data).",
                ) from None
            file.truncate()
            file.write(str(os.getpid()))
            file.flush()
            for record in self._pids.glob("*.pid"):
                kill_orphan(record)
            yield

    def secret(self, name: str, make: Callable[[], str]) -> str:
        """Read the file `name`, first creating it from `make()` if it is missing."""
        file = self.path / name
        if not file.exists():
            # Unlike a rename, a link never replaces a secret that another process just made.
            with suppress(FileExistsError):
                _write_atomically(file, make() + "\n", os.link)
        return file.read_text().strip()

    def write(self, name: str, text: str) -> Path:
        """Create or replace the file `name`, readable by its owner only."""
        _write_atomically(self.path / name, text, os.replace)
        return self.path / name

    def subfolder(self, name: str) -> Path:
        folder = self.path / name
        folder.mkdir(0o700, exist_ok=True)
        folder.chmod(0o700)
        return folder

    def log_file(self, name: str) -> Path:
        return self.subfolder("logs") / f"{name}.log"

    def pid_file(self, name: str) -> Path:
        return self._pids / f"{name}.pid"


def _write_atomically(file: Path, text: str, place: Callable[[str, Path], None]) -> None:
    """Write `file` so that after a crash or a power cut it is either whole or as it was."""
    descriptor, draft = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}.")
    try:
        with os.fdopen(descriptor, "w") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream)
        place(draft, file)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(file.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
