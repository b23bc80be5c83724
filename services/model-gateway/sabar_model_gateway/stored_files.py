"""Load a stored file for a provider, once its call has memory for it."""

from base64 import b64encode

from sabar.runtime.hosting.call_memory import current_memory
from sabar.runtime.storage.blobs import StoredFile

_COPIES = 5
"""Base64 is a third larger, and is kept as text, as its message's JSON and in the whole body."""


async def as_bytes(file: StoredFile) -> bytes:
    memory, size = current_memory(), file.about.size
    await memory.take(size, size * _COPIES)
    content = await file.read()
    await memory.give_way(size)
    return content


async def as_base64(file: StoredFile) -> str:
    return b64encode(await as_bytes(file)).decode()
