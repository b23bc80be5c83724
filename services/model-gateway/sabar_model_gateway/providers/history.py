"""Adapt a history, from memory or from another provider, to what a wire format accepts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import groupby

from sabar.contracts.memo import once
from sabar.contracts.transcript import (
    AssistantMessage,
    ChatMessage,
    ImagePart,
    ModelRequest,
    TextPart,
    ToolMessage,
    UserMessage,
    UserPart,
)
from sabar_model_gateway.providers import replay
from sabar_model_gateway.providers.wire import Wire

PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")

_NO_RESULT = "This call was interrupted and has no result."
_OPENING = UserMessage(parts=(TextPart(text="(The conversation begins.)"),))
_GO_ON = UserMessage(parts=(TextPart(text="Continue."),))
_NOTHING = (TextPart(text="(empty message)"),)
_NOT_SHOWN = TextPart(text="\n[This message had an image of a type that you cannot be shown.]")


def prepare(request: ModelRequest, wire: Wire) -> ModelRequest:
    """Put each tool call's result after it, and drop other models' `native` content."""
    messages = _paired(request, wire.name)
    if not wire.images_in_results and (request.tool_images or request.documents):
        messages = list(_with_images_after_results(messages))
    if wire.alternates:
        messages = _alternating(messages)
    # Never a shared message first, as the instructions' encoding is kept with that one.
    prepared = tuple(messages) or (_OPENING.model_copy(),)
    if prepared == request.messages:
        return request
    return request.model_copy(update={"messages": prepared})


def without_old_images_of_other_types(request: ModelRequest, wire: Wire) -> ModelRequest:
    """Drop the images of earlier messages that this wire format cannot take.

    Refusing one would fail every later turn, and nobody can send an earlier message again.
    """
    if all(image.media_type in wire.image_types for image in request.images):
        return request
    messages = list(request.messages)
    users = [(at, each) for at, each in enumerate(messages) if isinstance(each, UserMessage)]
    for at, message in users[:-1]:
        messages[at] = once(_with_image_types, message, wire.image_types)
    return request.model_copy(update={"messages": tuple(messages)})


def _with_image_types(message: UserMessage, types: tuple[str, ...]) -> UserMessage:
    parts = (
        _NOT_SHOWN if isinstance(part, ImagePart) and part.media_type not in types else part
        for part in message.parts
    )
    return UserMessage(parts=tuple(parts))


def by_side(messages: Iterable[ChatMessage]) -> Iterator[tuple[ChatMessage, ...]]:
    """Group prepared messages for a wire in which tools' results are on the user's side."""
    return (tuple(turn) for _, turn in groupby(messages, lambda each: each.role == "assistant"))


def short_id(id: str) -> str:
    """Shorten a call's id, the same way each time, as caches and signatures depend on it."""
    return sha256(id.encode()).hexdigest()[:9]


def _paired(request: ModelRequest, wire: str) -> list[ChatMessage]:
    """Each change is kept with its message, so the next call gets the same objects."""
    paired: list[ChatMessage] = []
    taken: set[str] = set()
    messages, choice = request.messages, request.choice
    origin = wire, choice.connection, choice.model
    for index, message in enumerate(messages):
        if message.role == "user":
            paired.append(once(_without_blanks, message))
        elif message.role == "assistant" and (reply := once(_replayable, message, origin)):
            paired += _with_results(reply, _results(messages, index + 1), taken)
    return paired


def _without_blanks(message: UserMessage) -> UserMessage:
    parts = tuple(p for p in message.parts if not isinstance(p, TextPart) or p.text.strip())
    return message if parts and parts == message.parts else UserMessage(parts=parts or _NOTHING)


def _replayable(message: AssistantMessage, origin: replay.Origin) -> AssistantMessage | None:
    if not (message.tool_calls or message.text.strip()):
        return None
    if message.native and not replay.is_own(message.native, origin):
        return message.model_copy(update={"native": None})
    return message


def _results(messages: Sequence[ChatMessage], start: int) -> dict[str, ToolMessage]:
    results = {}
    while start < len(messages) and (result := messages[start]).role == "tool":
        results[result.call_id] = result
        start += 1
    return results


def _with_results(
    message: AssistantMessage, results: dict[str, ToolMessage], taken: set[str]
) -> list[ChatMessage]:
    answers: list[ChatMessage] = []
    renamed: dict[int, str] = {}
    for index, id, is_portable, no_result in once(_calls, message):
        result = results.get(id) or no_result
        if not message.native and (id in taken or not is_portable):
            result = once(_with_another_id, result, len(taken))
            renamed[index] = result.call_id
        taken.add(result.call_id)
        answers.append(result)
    return [once(_with_ids, message, renamed) if renamed else message, *answers]


def _calls(message: AssistantMessage) -> list[tuple[int, str, bool, ToolMessage]]:
    """For each call: its place, its id, whether any provider takes that, and a stand-in result."""
    return [
        (
            index,
            call.id,
            bool(PORTABLE_ID.fullmatch(call.id)),
            ToolMessage(call_id=call.id, name=call.name, text=_NO_RESULT, is_error=True),
        )
        for index, call in enumerate(message.parts)
        if call.kind == "tool_call"
    ]


def _with_another_id(result: ToolMessage, number: int) -> ToolMessage:
    return result.model_copy(update={"call_id": short_id(f"{number} {result.call_id}")})


def _with_ids(message: AssistantMessage, ids: dict[int, str]) -> AssistantMessage:
    parts = (
        part.model_copy(update={"id": ids[index]}) if index in ids else part
        for index, part in enumerate(message.parts)
    )
    return AssistantMessage(parts=tuple(parts))


def _with_images_after_results(messages: list[ChatMessage]) -> Iterator[ChatMessage]:
    """Move tools' images and PDFs to a user's message, after the results of one reply's calls."""
    for _, group in groupby(messages, lambda message: message.role == "tool"):
        parts: list[UserPart] = []
        for message in group:
            yield message
            if isinstance(message, ToolMessage) and message.media:
                label = f"[From the result of {message.name}, and not from the user:]"
                parts += (TextPart(text=label), *message.media)
        if parts:
            yield UserMessage(parts=tuple(parts))


def _alternating(messages: list[ChatMessage]) -> list[ChatMessage]:
    """Make the user speak first and last, and neither side twice in a row."""
    turns: list[ChatMessage] = []
    for message in messages:
        last = turns[-1] if turns else None
        if message.role == "user" and last is not None and last.role == "user":
            turns[-1] = once(_joined, last, message)
            continue
        if message.role == "assistant" and (last is None or last.role == "assistant"):
            turns.append(_GO_ON if last else once(_opening, message))
        turns.append(message)
    return [*turns, _GO_ON] if turns and turns[-1].role == "assistant" else turns


def _opening(_: AssistantMessage) -> UserMessage:
    return _OPENING.model_copy()


def _joined(first: UserMessage, second: UserMessage) -> UserMessage:
    before, after = first.parts[-1], second.parts[0]
    if isinstance(before, TextPart) and isinstance(after, TextPart):
        seam = TextPart(text=f"{before.text}\n\n{after.text}")
        return UserMessage(parts=(*first.parts[:-1], seam, *second.parts[1:]))
    return UserMessage(parts=first.parts + second.parts)
