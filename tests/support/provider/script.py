"""The request that a script receives, and the steps that it may answer with.

An answer is one step or a list of them, as in `[Think("..."), Say("Let me look"), Call("find")]`.
`Fail` and `Raw` stand alone.
"""

import asyncio
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass
class Seen:
    """An accepted request, the same whatever its wire format."""

    wire: str
    model: str
    instructions: str
    user: str
    """The last user message."""
    tool_results: list[str]
    tools: list[str]
    """Those that the model may call."""
    body: dict
    history: list[tuple[str, str]] = field(default_factory=list)
    """The role (`user`, `assistant` or `tool`) and text of each message but the instructions."""
    images: list[tuple[str | None, bytes]] = field(default_factory=list)
    """The media type and content of each. Ollama's format has no type."""
    pdfs: list[bytes] = field(default_factory=list)
    hosted: dict[str, dict] = field(default_factory=dict)
    """The provider's own tools that the model may use, by type."""
    output: dict | None = None
    """The schema that constrains the answer, as it was sent."""
    sent: dict = field(default_factory=dict, repr=False)
    """The body with its cache markers, which `body` is without."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    peer: tuple | None = field(default=None, repr=False)
    """The client's end of the socket, which stays the same on a kept connection."""

    def add(self, role, text):
        if role in ("system", "developer"):
            self.instructions += text
            return
        self.history.append((role, text))
        if role == "user":
            self.user = text
        elif role == "tool":
            self.tool_results.append(text)


@dataclass
class Say:
    """Text, streamed word by word."""

    text: str


class Refuse(Say):
    """A refusal. Ollama has no such thing, and says the words as plain text."""


class Truncate(Say):
    """Text that ends at the token limit."""


class Drop(Say):
    """Text, and then the connection is cut."""


class Unfinished(Say):
    """Text, and then the HTTP body ends properly but without the stream's last event."""


@dataclass
class Crash(Say):
    """Text, and then an error inside the 200 stream."""

    message: str = "The server had an error while processing your request."
    code: str = "server_error"


@dataclass
class Think:
    """Reasoning, which the provider then expects back with the calls that follow it."""

    text: str


@dataclass
class Cached:
    """Says that this many of the input tokens came from the provider's cache."""

    tokens: int
    written: int = 0
    """And this many were written to it."""


@dataclass
class Comment:
    """A Responses message of the phase `commentary`, ahead of the final answer or the calls."""

    text: str


@dataclass
class Call:
    """A tool call."""

    name: str
    arguments: dict | str = field(default_factory=dict)


@dataclass
class Search:
    """OpenAI's hosted search. The reply's text then cites each source, a title by address."""

    query: str
    sources: dict[str, str] = field(default_factory=dict)


@dataclass
class Draw:
    """An image from OpenAI's hosted tool or its Images API. With none, moderation blocked it."""

    image: bytes | None
    prompt: str = "A drum"


@dataclass
class Wait:
    """Holds a stream between two `Say`s until the event is set."""

    event: asyncio.Event


@dataclass
class Fail:
    """An HTTP error in the wire's own shape. 404 is an unknown model."""

    status: int
    retry_after: float | None = None
    message: str | None = None
    code: str | None = None


@dataclass
class Raw:
    """Exactly these bytes, for servers that bend the format."""

    body: str | bytes
    content_type: str = "text/event-stream"
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


def in_order(*answers):
    """A script that gives each answer once. One call more fails the provider's `async with`."""
    left = deque(answers)

    def script(seen):
        assert left, f"The script has {len(answers)} answers, and got one more call: {seen}"
        return left.popleft()

    return script
