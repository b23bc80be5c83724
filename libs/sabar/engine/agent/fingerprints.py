"""Digest a request's parts. Each is read once, however many calls repeat it."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

from sabar.contracts.memo import once
from sabar.contracts.tools import Offer
from sabar.contracts.transcript import ChatMessage, ToolSpec

Item = ChatMessage | ToolSpec | Offer


class Fingerprint(NamedTuple):
    digest: bytes
    size: int
    """In bytes."""


def _of_content(content: bytes) -> Fingerprint:
    return Fingerprint(sha256(content).digest(), len(content))


def _of_item(item: Item) -> Fingerprint:
    # Without defaults, so that a release that adds a field agrees with the one before it.
    return _of_content(item.__pydantic_serializer__.to_json(item, exclude_defaults=True))


def _of_instructions(_: ChatMessage, instructions: str) -> Fingerprint:
    return _of_content(instructions.encode(errors="surrogatepass"))


def fingerprints(items: Iterable[Item]) -> list[Fingerprint]:
    return [once(_of_item, item) for item in items]


def of_transcript(instructions: str, messages: Sequence[ChatMessage]) -> list[Fingerprint]:
    """Give the instructions' fingerprint, then each message's."""
    return [once(_of_instructions, messages[0], instructions), *fingerprints(messages)]


def digest_of(parts: Iterable[Fingerprint]) -> str:
    return sha256(b"".join([part.digest for part in parts])).hexdigest()


def size_of(parts: Iterable[Fingerprint]) -> int:
    return sum([part.size for part in parts])
