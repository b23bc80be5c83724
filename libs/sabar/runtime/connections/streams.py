"""Files that pass between storage and an HTTP request without being whole in memory."""

from collections.abc import AsyncIterable, Awaitable, Callable
from dataclasses import dataclass

from sabar.contracts.values import FileRef
from sabar.runtime.security.secrets import Credentials

Pieces = Callable[[], AsyncIterable[bytes]]
"""Reads some content from its start, each time that it is called."""
SaveStream = Callable[[str, str, Pieces, Credentials | None], Awaitable[FileRef]]
"""Stores a download, given its name, type, content and the connection that it came from."""


@dataclass(frozen=True)
class StreamedBody:
    size: int
    pieces: Pieces
