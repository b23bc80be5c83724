"""The workspace's files, on their way in and out. An entry is `[path, size, executable]`."""

import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

Entry = tuple[str, int | None, bool]
"""A folder has no size."""
Mark = tuple[int, ...]

_LONGEST_PATH = 1000
_PAST = 1


def _mark(found: os.stat_result) -> Mark:
    if stat.S_ISDIR(found.st_mode):
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_mode


def lay_out(entries: list[Entry], given: "BinaryIO") -> tuple[dict[str, Mark], list[str]]:
    """What was placed, and the paths that could not be."""
    placed, unplaced = {}, []
    for path, size, executable in entries:
        content = given.read(size or 0)
        try:
            os.makedirs(path if size is None else os.path.dirname(path) or ".", exist_ok=True)
            if size is not None:
                with open(path, "wb") as file:
                    file.write(content)
                os.chmod(path, 0o755 if executable else 0o644)
                # Dated back, or a write within the same tick of the clock would go unseen.
                earlier = os.stat(path).st_mtime - _PAST
                os.utime(path, (earlier, earlier))
            placed[path] = _mark(os.stat(path))
        except OSError:
            unplaced.append(path)
    return placed, unplaced


class Changes:
    def __init__(self) -> None:
        self.changed: list[Entry] = []
        self.removed: list[str] = []
        self.unkept: list[str] = []

    def find(self, before: dict[str, Mark], limits: dict[str, int]) -> str | None:
        """The limit that the files are over, if any."""
        present, folders, total = set(), [""], 0
        while folders:
            parent = folders.pop()
            for name in sorted(os.listdir(parent or ".")):
                found = os.lstat(path := parent + name)
                is_folder = stat.S_ISDIR(found.st_mode)
                if not ((is_folder or stat.S_ISREG(found.st_mode)) and _is_plain(path)):
                    self.unkept.append(ascii(path[:100]))
                    continue
                present.add(path)
                # By size, and not by blocks: a sparse file or a hard link is stored in full.
                total += 0 if is_folder else found.st_size
                if len(present) > limits["files"] or total > limits["disk"]:
                    return "disk" if total > limits["disk"] else "files"
                if before.get(path) != _mark(found):
                    size = None if is_folder else found.st_size
                    self.changed.append((path, size, bool(found.st_mode & stat.S_IXUSR)))
                if is_folder:
                    os.chmod(path, 0o755)
                    folders.append(f"{path}/")
        self.removed = sorted(before.keys() - present)
        return None

    def send(self, reply: "BinaryIO") -> None:
        for path, size, _ in self.changed:
            if size is not None:
                os.chmod(path, 0o644)
                with open(path, "rb") as file:
                    reply.write(file.read())


def _is_plain(path: str) -> bool:
    """Surrogates stand for bytes that are not UTF-8."""
    odd = any(letter < " " or "\ud800" <= letter <= "\udfff" for letter in path)
    return not odd and len(path.encode()) <= _LONGEST_PATH
