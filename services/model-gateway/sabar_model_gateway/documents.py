"""Give a model a request's documents: PDFs as they are where it takes them, and else as text."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from cachetools import TTLCache

from sabar.contracts.failures import SabarError
from sabar.contracts.memo import once
from sabar.contracts.transcript import (
    DocumentPart,
    ModelReply,
    ModelRequest,
    ToolMessage,
    UserMessage,
)
from sabar.runtime.storage.blobs import Blobs
from sabar_model_gateway.stored_files import as_base64

# In one request. These are within the limits of every provider that takes PDFs.
_MOST_PAGES = 100
_MOST_BYTES = 12 * 1024 * 1024


class Documents:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._refused: TTLCache[tuple[str, ...], bool] = TTLCache(10_000, 3600)

    async def call_with(
        self,
        org: str,
        request: ModelRequest,
        call: Callable[[ModelRequest], Awaitable[ModelReply]],
        *,
        takes_pdfs: bool,
    ) -> ModelReply:
        """Call with the PDFs that fit. If the provider rejects that, call with their text."""
        model = org, request.choice.connection, request.choice.model
        pdfs = await self._pdfs(model, request) if takes_pdfs else {}
        if not pdfs:
            return await call(_with_pdfs(request, {}))
        try:
            return await call(_with_pdfs(request, pdfs))
        except SabarError as error:
            if error.failure.code != "provider_rejected":
                raise
            if any(each.needed and each.problem for each in request.documents):
                raise  # There is no text to fall back on.
        reply = await call(_with_pdfs(request, {}))
        self._refused.update({(*model, file): True for file in pdfs})
        return reply

    async def _pdfs(self, model: tuple[str, str, str], request: ModelRequest) -> dict[str, str]:
        """Load the latest PDFs that fit together, as base64 by file."""
        pdfs: dict[str, str] = {}
        pages, room = _MOST_PAGES, _MOST_BYTES
        for each in reversed(request.documents):
            fits = 0 < each.pages <= pages and each.size <= room
            if not fits or each.file in pdfs or (*model, each.file) in self._refused:
                continue
            with suppress(SabarError):  # It was erased, and its text is what is left.
                stored = await self._blobs.open(model[0], each.file, "file")
                pdfs[each.file] = await as_base64(stored)
                pages, room = pages - each.pages, room - each.size
        return pdfs


def _with_pdfs(request: ModelRequest, pdfs: Mapping[str, str]) -> ModelRequest:
    """Attach each of these PDFs once, and write every other document into its message's text."""
    left = dict(pdfs)

    def loaded(document: DocumentPart) -> DocumentPart | str:
        if data := left.pop(document.file, None):
            return document.model_copy(update={"data": data, "media_type": "application/pdf"})
        return _text_of(document)

    def shown(message: UserMessage | ToolMessage) -> UserMessage | ToolMessage:
        if left and any(each.file in left for each in message.documents):
            return message.with_documents(loaded)
        return once(_with_texts, message)

    messages = (each if each.role == "assistant" else shown(each) for each in request.messages)
    return request.model_copy(update={"messages": tuple(messages)})


def _with_texts(message: UserMessage | ToolMessage) -> UserMessage | ToolMessage:
    return message.with_documents(_text_of)


def _text_of(document: DocumentPart) -> str:
    if document.needed and document.problem:
        raise SabarError("unreadable", document.complaint)
    return document.as_text
