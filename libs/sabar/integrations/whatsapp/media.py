"""Download the files that people send, and upload those of an answer."""

import re
from urllib.parse import quote

from sabar.integrations.whatsapp.graph import Graph, text, unexpected_answer
from sabar.sdk import (
    THROTTLED,
    Attachment,
    Completion,
    Download,
    HttpRequest,
    Json,
    SabarError,
    Upload,
    multipart,
)

_MB = 1024 * 1024
_LARGEST = {"image": 5 * _MB, "audio": 16 * _MB, "video": 16 * _MB, "document": 100 * _MB}
_OFFICE = "application/vnd.openxmlformats-officedocument"
_TYPES = {
    "image/jpeg": ("image", "jpg"),
    "image/png": ("image", "png"),
    "audio/aac": ("audio", "aac"),
    "audio/amr": ("audio", "amr"),
    "audio/mp4": ("audio", "m4a"),
    "audio/mpeg": ("audio", "mp3"),
    "audio/ogg": ("audio", "ogg"),
    "video/3gpp": ("video", "3gp"),
    "video/mp4": ("video", "mp4"),
    "image/webp": ("document", "webp"),  # As an image, it is taken and then not delivered.
    "text/plain": ("document", "txt"),
    "application/pdf": ("document", "pdf"),
    "application/msword": ("document", "doc"),
    "application/vnd.ms-excel": ("document", "xls"),
    "application/vnd.ms-powerpoint": ("document", "ppt"),
    f"{_OFFICE}.wordprocessingml.document": ("document", "docx"),
    f"{_OFFICE}.spreadsheetml.sheet": ("document", "xlsx"),
    f"{_OFFICE}.presentationml.presentation": ("document", "pptx"),
}
"""All that Meta takes, each with its type of message and its suffix."""
_IS_TEXT = re.compile(r"^text/|[/+](json|xml|yaml)$")


async def download(graph: Graph, media: dict[str, str]) -> Completion:
    """A file that will never come is named as unread, so that the person gets an answer."""
    kind = _plain_type(media["mime_type"]) or "application/octet-stream"
    is_voice = media["type"] == "audio"
    stem, suffix = "voice" if is_voice else media["type"], _TYPES.get(kind, ("", "bin"))[1]
    name = re.sub(r"[\x00-\x1f\x7f/\\]", "_", media["filename"])[-255:] or f"{stem}.{suffix}"
    try:
        file = Download(name, kind, await _content(graph, media["id"]))
    except SabarError as error:
        if error.failure.retryable or error.failure.code in (THROTTLED, "token_refused"):
            raise
        return Completion(unread={name: error.failure.message})
    return Completion(voice=file) if is_voice else Completion(files=(file,))


async def _content(graph: Graph, media_id: str) -> bytes:
    # An address lasts five minutes, so each try asks for a new one.
    found = await graph.get(quote(media_id, safe=""), phone_number_id=graph.number)
    if not (url := text(found.get("url"))):
        raise unexpected_answer()
    response = await graph.network.http(HttpRequest("GET", url, read_as="file"))
    if response.status != 200:
        raise graph.refusal(response)
    return response.download.content if response.download else response.text.encode()


async def upload(graph: Graph, file: Attachment) -> dict[str, Json]:
    """Upload a file, and give the content of the message that shows it."""
    name, kind = file.name, _plain_type(file.content_type)
    kind = "text/plain" if _IS_TEXT.search(kind) else kind
    if kind not in _TYPES:
        message = (
            f"WhatsApp does not take the type of the file '{name}'. Send a PDF, Office, text, "
            "JPEG, PNG, audio or MP4 file"
        )
        raise SabarError("unsupported_file", message)
    shown_as = _TYPES[kind][0]
    if len(file.content) > (largest := _LARGEST[shown_as]):
        message = f"The file '{name}' is over WhatsApp's limit of {largest // _MB} MB for its type"
        raise SabarError("too_large", message)
    content = Upload(name, kind, file.content)
    form = multipart([("messaging_product", "whatsapp"), ("type", kind), ("file", content)])
    if not (media_id := text((await graph.post("media", *form)).get("id"))):
        raise unexpected_answer()
    named = {"filename": name} if shown_as == "document" else {}
    return {"type": shown_as, shown_as: {"id": media_id} | named}


def _plain_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()
