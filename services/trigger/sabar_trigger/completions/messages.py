"""Parse a chat completion request. Other fields are ignored: the workflow decides those."""

import re
from base64 import b64decode
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from sabar.contracts.base import Contract, Json
from sabar.contracts.failures import SabarError, explain
from sabar.contracts.limits import Limits
from sabar.contracts.transcript import (
    AssistantMessage,
    DocumentPart,
    ImagePart,
    TextPart,
    UserMessage,
    UserPart,
)
from sabar.contracts.values import parse_json
from sabar.runtime.formats.file_names import file_type, plain_name

_DATA_URL = re.compile(r"data:(image/[\w.+-]{1,40})(?:;[\w=.-]{1,80}){0,4};base64,", re.I | re.A)
_FILE_URL = re.compile(r"data:([^,]{0,300});base64,", re.I)
_MAX_IMAGES = 50
_MAX_FILES = 50


class ImageUrl(Contract):
    url: str


class SentFile(Contract):
    filename: str | None = None
    file_data: str | None = None


class ContentPart(Contract):
    type: str
    text: str = ""
    refusal: str = ""
    image_url: ImageUrl | str = ""
    file: SentFile = SentFile()


class ClientMessage(Contract):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[ContentPart] | None = None


class StreamOptions(Contract):
    include_usage: bool | None = None


class CompletionRequest(Contract):
    model: str
    """The workflow's name."""
    messages: Annotated[list[ClientMessage], Field(min_length=1)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: int | None = None
    tool_choice: Json = None
    function_call: Json = None
    user: Json = None


@dataclass(frozen=True)
class Dialogue:
    history: tuple[UserMessage | AssistantMessage, ...]
    message: UserMessage


def read_request(content: bytes, limits: Limits) -> CompletionRequest:
    try:
        asked = CompletionRequest.model_validate(parse_json(content, limits, "The body"))
    except ValidationError as error:
        raise SabarError("invalid_request", explain(error.errors())) from None
    if asked.n not in (None, 1):
        raise SabarError("unsupported_parameter", "A workflow gives one answer: `n` must be 1")
    if _forces_a_call(asked.tool_choice) or _forces_a_call(asked.function_call):
        message = "A workflow calls its own tools and never yours: leave `tool_choice` at `auto`"
        raise SabarError("unsupported_parameter", message)
    return asked


def dialogue_of(asked: CompletionRequest, limits: Limits) -> Dialogue:
    """Split off the last user message, which some front ends follow with a system message."""
    messages = list(asked.messages)
    spoken = [at for at, each in enumerate(messages) if each.role not in ("system", "developer")]
    last = messages.pop(spoken[-1] if spoken else -1)
    message = UserMessage(parts=_parts(last))
    if last.role in ("assistant", "tool", "function") or not message.parts:
        raise SabarError("invalid_request", "`messages` must end with a user message, not empty")
    if len(message.images) > _MAX_IMAGES:
        raise SabarError("invalid_request", f"A message holds at most {_MAX_IMAGES} images")
    history = tuple(filter(None, map(_history_message, messages)))
    users = (each for each in (*history, message) if isinstance(each, UserMessage))
    if sum(len(each.documents) for each in users) > _MAX_FILES:
        raise SabarError("invalid_request", f"A request holds at most {_MAX_FILES} files")
    if sum(len(each.text) for each in history) > limits.max_history_chars:
        raise limits.exceeded("max_history_chars", "The text of the earlier messages")
    return Dialogue(history, message)


def _forces_a_call(choice: Json) -> bool:
    if isinstance(choice, dict) and isinstance(allowed := choice.get("allowed_tools"), dict):
        choice = allowed.get("mode")
    return choice not in (None, "auto", "none")


def _history_message(message: ClientMessage) -> UserMessage | AssistantMessage | None:
    """Convert an earlier message, without calls of the client's tools, which the agent lacks."""
    if message.role in ("tool", "function") or not (parts := _parts(message)):
        return None
    if message.role == "assistant":
        return AssistantMessage(parts=tuple(part for part in parts if isinstance(part, TextPart)))
    return UserMessage(parts=parts)


def _parts(message: ClientMessage) -> tuple[UserPart, ...]:
    content = message.content or []
    texts, media = [content] if isinstance(content, str) else [], list[UserPart]()
    for part in () if isinstance(content, str) else content:
        if part.type in ("text", "refusal"):
            texts.append(part.text or part.refusal)
        elif part.type == "image_url":
            image = part.image_url
            media.append(_image(image if isinstance(image, str) else image.url))
        elif part.type == "file":
            media.append(_document(part.file))
        else:
            problem = f"A content part is `text`, `image_url` or `file`, and not `{part.type[:50]}`"
            raise SabarError("unsupported_content", problem)
    text = "\n".join(texts)
    return (*([TextPart(text=text)] if text.strip() else ()), *media)


def _image(url: str) -> ImagePart:
    start = _DATA_URL.match(url)
    if start is None:
        message = "Sabar fetches no image: send it as a data URL, as in data:image/png;base64,…"
        raise SabarError("unsupported_content", message)
    data = _base64(url[start.end() :], "An image's data URL is not valid base64")
    return ImagePart(media_type=start[1].lower(), data=data)


def _document(sent: SentFile) -> DocumentPart:
    """Read a file part. It gets its id when it is stored."""
    if not sent.file_data:
        raise SabarError("unsupported_content", "Send a file's content in `file_data`")
    start, name = _FILE_URL.match(sent.file_data), plain_name(sent.filename or "")
    data = _base64(sent.file_data[start.end() if start else 0 :], "`file_data` is not valid base64")
    media_type = file_type(start[1] if start else "", name)
    return DocumentPart(file="", name=name, media_type=media_type, data=data)


def _base64(text: str, refusal: str) -> str:
    data = "".join(text.split())
    try:
        b64decode(data or "?", validate=True)
    except ValueError:
        raise SabarError("invalid_request", refusal) from None
    return data
