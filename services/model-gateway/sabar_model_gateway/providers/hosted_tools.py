"""Read the calls of the tools that OpenAI runs within a response, and the images they make."""

from base64 import b64decode
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from sabar.contracts.base import Json
from sabar.contracts.transcript import HostedCall, HostedTool
from sabar.contracts.values import FileRef, Output
from sabar_model_gateway.providers import faults, json_fields

Save = Callable[[str, bytes], Awaitable[FileRef]]
"""Stores an image of this media type."""

SEARCH, IMAGE = "web_search_call", "image_generation_call"

# By content, since a server may ignore the format that was asked for.
_SIGNATURES = {
    "image/png": (0, b"\x89PNG"),
    "image/jpeg": (0, b"\xff\xd8"),
    "image/webp": (8, b"WEBP"),
}


def read_image(encoded: Json) -> tuple[str, bytes]:
    try:
        content = b64decode(json_fields.text(encoded))
    except ValueError:
        content = b""
    for media_type, (start, signature) in _SIGNATURES.items():
        if content.startswith(signature, start):
            return media_type, content
    raise faults.bad_reply("the reply holds no PNG, JPEG or WebP image in base64")


@dataclass(frozen=True)
class HostedResult:
    kind: str
    input: Json
    result: Json
    image: tuple[str, bytes] | None = None

    @classmethod
    def of(cls, item: dict[str, Json], image: Json) -> "HostedResult":
        kind, input, result = item["type"].removesuffix("_call"), dict[str, Json](), {}
        if item["type"] == SEARCH:
            input = dict(json_fields.mapping(item.get("action")))
            sources = json_fields.mappings(input.pop("sources", None))
            result = {
                "sources": [json_fields.text(each.get("url")) for each in sources if "url" in each]
            }
        elif prompt := json_fields.text(item.get("revised_prompt")):
            input = {"prompt": prompt}
        if item.get("status") == "failed" or (item["type"] == IMAGE and not image):
            reason = json_fields.text(json_fields.mapping(item.get("error")).get("message"))
            return cls(kind, input, {"error": reason or "The provider gave no reason"})
        return cls(kind, input, result or None, read_image(image) if image else None)


async def as_calls(
    hosted_results: Sequence[HostedResult], offered: Sequence[HostedTool], save: Save | None
) -> tuple[HostedCall, ...]:
    """Convert hosted results and store their images. Those of tools not offered are dropped."""
    names, calls = {tool.kind: tool.name for tool in offered}, []
    for each in hosted_results:
        if each.kind in names:
            files = (await save(*each.image),) if each.image and save else ()
            output = Output.of(each.result).model_copy(update={"files": files})
            calls.append(HostedCall(name=names[each.kind], input=each.input, output=output))
    return tuple(calls)


def citations(message: dict[str, Json]) -> Iterator[tuple[str, str]]:
    """Yield the title and address of each source that a message cites."""
    for part in json_fields.mappings(message.get("content")):
        for note in json_fields.mappings(part.get("annotations")):
            url = json_fields.text(note.get("url"))
            if note.get("type") == "url_citation" and url.startswith(("https://", "http://")):
                yield json_fields.text(note.get("title")) or url, url


def image_call_as_text(item: dict[str, Json]) -> dict[str, Json]:
    """Describe an image call in words, as a provider takes back only items that it stored."""
    done = item.get("status") != "failed"
    outcome = (
        "I generated an image, which the user has" if done else "I failed to generate an image"
    )
    prompt = json_fields.text(item.get("revised_prompt"))
    return {"type": "message", "role": "assistant", "content": f"[{outcome}. {prompt}]"}
