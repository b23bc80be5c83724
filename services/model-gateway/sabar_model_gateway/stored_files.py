"""Load a stored file for a provider, once its call has memory for it."""

from base64 import b64encode

from sabar.runtime.hosting.call_memory import current_memory
from sabar.runtime.storage.blobs import StoredFile

_COPIES = 5
"""Base64 is a third larger, and is kept as text, as its message's JSON and in the whole body."""


async def as_bytes(file: StoredFile) -> bytes:
    await current_memory().take(file.about.size, file.about.size * _COPIES)
    return await file.read()


async def as_base64(file: StoredFile) -> str:
    return b64encode(await as_bytes(file)).decode()
