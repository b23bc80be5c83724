"""Keep the results of one person's tool calls out of another's prompt, where they share a memory.

A tool may have used that person's own grant, their rights or their id.
"""

import hashlib
from collections.abc import Iterable, Iterator

from sabar.contracts.messages import Origin
from sabar.contracts.transcript import ChatMessage, ToolMessage, UserMessage
from sabar.engine.agent.prompts import without_result


def sender_of(origin: Origin) -> str | None:
    """None unless they came through a bot or a site's signed identity."""
    if not (origin.speaker and origin.speaker.connection):
        return None
    return hashlib.sha256(origin.speaker.local_key.encode(errors="surrogatepass")).hexdigest()[:32]


def as_recalled_by(sender: str | None, history: Iterable[ChatMessage]) -> Iterator[ChatMessage]:
    is_another_s = False
    for message in history:
        if isinstance(message, UserMessage):
            is_another_s = message.sender not in (None, sender)
        if is_another_s and isinstance(message, ToolMessage):
            yield without_result(message)
        else:
            yield message
