"""Build a pass's user message and history, and the turn that its memory keeps."""

import re
from collections.abc import Iterable, Sequence

from sabar.contracts.base import Json
from sabar.contracts.transcript import (
    AssistantMessage,
    ChatMessage,
    ImagePart,
    TextPart,
    ToolCallPart,
    ToolMessage,
    UserMessage,
)
from sabar.contracts.values import as_text
from sabar.engine.machine.state import Pass

IMAGES_ALONE = "Analyze the provided image input and respond to the user."

_DATA_URL = re.compile(
    r"data:(image/[\w.+-]{1,40})(?:;[\w=.-]{1,80}){0,4};base64,([A-Za-z0-9+/]++={0,2})", re.I
)
_REMEMBERED_RESULT_CHARS = 4000
_FAILED_MESSAGE_CHARS = 4000
NO_RESULT = "Error: the turn ended before this call's result came. It may or may not have run."


def user_message(
    given: Json, attachments: Sequence[Json], *, images: bool, override: str | None = None
) -> UserMessage:
    """Build a message from the current input, with images as parts and never as base64 text."""
    found: list[ImagePart] = []
    if images:
        given = _without_images(given, found)
        attachments = _without_images(list(attachments), found) or ()
        override = override and (_without_images(override, found) or "")
    text = ("" if given is None else as_text(given)) if override is None else override
    if (found or (images and not attachments)) and not text.strip():
        text = IMAGES_ALONE
    unseen = (f"[Attached file: {file['name']}]" for file in attachments)
    text = "\n".join(filter(None, (text, *unseen)))
    return UserMessage(parts=(TextPart(text=text), *dict.fromkeys(found)))


def take_data_urls(text: str) -> tuple[str, list[str]]:
    """Return the text without its inline images, and those images."""
    return _DATA_URL.sub("", text), [match[0] for match in _DATA_URL.finditer(text)]


def _without_images(value: Json, found: list[ImagePart]) -> Json:
    """Move a value's images to `found`. Return the rest, or None if there is no rest."""
    before = len(found)
    if isinstance(value, str):
        matches = _DATA_URL.findall(value)
        found += (ImagePart(media_type=kind.lower(), data=data) for kind, data in matches)
        rest: Json = _DATA_URL.sub("", value).strip() if matches else value
    elif isinstance(value, dict) and _is_stored_image(value):
        found.append(ImagePart(media_type=value["content_type"].lower(), file=value["file"]))
        rest = None
    elif isinstance(value, dict):
        pairs = ((key, item, _without_images(item, found)) for key, item in value.items())
        rest = {key: left for key, item, left in pairs if left is not None or item is None}
    elif isinstance(value, list):
        items = ((item, _without_images(item, found)) for item in value)
        rest = [left for item, left in items if left is not None or item is None]
    else:
        return value
    return rest if rest or len(found) == before else None


def _is_stored_image(value: dict[str, Json]) -> bool:
    kind = value.get("content_type")
    return isinstance(value.get("file"), str) and str(kind).lower().startswith("image/")


def as_history(messages: Iterable[ChatMessage], *, images: bool) -> tuple[ChatMessage, ...]:
    """Repair a history so that each tool call has one result, and each result its call."""
    history: list[ChatMessage] = []
    unanswered: dict[str, ToolCallPart] = {}

    def close_unanswered() -> None:
        history.extend(
            ToolMessage(call_id=call.id, name=call.name, text=NO_RESULT, is_error=True)
            for call in unanswered.values()
        )

    for message in messages:
        if isinstance(message, ToolMessage):
            if unanswered.pop(message.call_id, None):
                history.append(message)
            continue
        close_unanswered()
        if isinstance(message, UserMessage):
            unanswered = {}
            history.append(message if images else _with_only_images(message, ()))
        else:
            unanswered = {call.id: call for call in message.tool_calls}
            history += [message] if message.text or unanswered else []
    close_unanswered()
    return tuple(history)


def remembered_turn(agent: Pass) -> tuple[ChatMessage, ...]:
    """Return the turn without repairs, inline images or a provider's private reasoning."""
    turn = agent.transcript
    if agent.masks:
        # Of a pass that was cut short, a result that is not screened yet is not shown.
        unread = (
            without_result(m) if isinstance(m, ToolMessage) else m for m in turn[agent.screened :]
        )
        turn = (*turn[: agent.screened], *unread) if "tool_results" in agent.guards else turn
        turn = (turn[0].model_copy(update={"masks": agent.masks}), *turn[1:])
    if agent.repairing_from is not None:
        answer = turn[-1:] if isinstance(turn[-1], AssistantMessage) else ()
        turn = turn[: agent.repairing_from] + answer
    return tuple(map(_portable, turn))


def without_result(result: ToolMessage) -> ToolMessage:
    """Replace a result that no guard has read by whether the call succeeded."""
    what = "The call failed" if result.is_error else "The call succeeded"
    text = f"{what}. Its result is not shown."
    return result.model_copy(update={"text": text, "images": (), "documents": ()})


def shortened(message: UserMessage) -> UserMessage:
    """Cut the message of a failed turn, whose length or image could fail the next turn too."""
    text = message.text[:_FAILED_MESSAGE_CHARS] + "…" * (len(message.text) > _FAILED_MESSAGE_CHARS)
    parts = (TextPart(text=text), *message.images)
    return _with_only_images(message.model_copy(update={"parts": parts}), ())


def _portable(message: ChatMessage) -> ChatMessage:
    if isinstance(message, UserMessage):
        message = message.with_documents(lambda each: each.model_copy(update={"needed": False}))
        return _with_only_images(message, [image for image in message.images if image.file])
    if isinstance(message, ToolMessage):
        return message.cut(_REMEMBERED_RESULT_CHARS).model_copy(
            update={"images": (), "documents": ()}
        )
    return AssistantMessage(parts=message.parts)


def _with_only_images(message: UserMessage, images: Sequence[ImagePart]) -> UserMessage:
    if len(images) == len(message.images):
        return message
    text = f"{message.text}\n[This message had an image, which is no longer shown.]"
    return message.model_copy(update={"parts": (TextPart(text=text), *images, *message.documents)})
