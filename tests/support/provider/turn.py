"""A script's answer as text, reasoning, calls and usage, for each wire format to encode."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field

from tests.support.provider.script import Cached, Call, Comment, Draw, Say, Search, Think, Wait

THOUGHT = "_t"
"""Ends the ids of what follows reasoning, so that a replay is checked without keeping state."""

_WORDS = re.compile(r"\s*\S+|\s+")


@dataclass
class Turn:
    id: str
    model: str
    request: dict
    input_tokens: int
    cached_tokens: int = 0
    written_tokens: int = 0
    commentary: str = ""
    reasoning: str = ""
    pieces: list[str | Wait] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    hosted: list[Search | Draw] = field(default_factory=list)
    ending: Say | None = None
    """The last text step, whose class says how the stream ends."""

    @classmethod
    def of(cls, answer, id, seen, input_tokens):
        turn = cls(id, seen.model, seen.body, input_tokens)
        for step in answer if isinstance(answer, list | tuple) else [answer]:
            match step:
                case Say():
                    turn.pieces += _WORDS.findall(step.text)
                    turn.ending = step
                case Think():
                    turn.reasoning += step.text
                case Cached():
                    turn.cached_tokens, turn.written_tokens = step.tokens, step.written
                case Comment():
                    turn.commentary += step.text
                case Call():
                    turn.calls.append(step)
                case Search() | Draw():
                    kind = "web_search" if isinstance(step, Search) else "image_generation"
                    assert kind in seen.hosted, f"The request does not offer {kind}"
                    # "Any further attempts to call a tool by the model will be ignored."
                    if len(turn.hosted) != seen.body.get("max_tool_calls"):
                        turn.hosted.append(step)
                case Wait():
                    turn.pieces.append(step)
                case _:
                    raise TypeError(f"A script cannot answer {step!r}")
        return turn

    @property
    def text(self):
        return "".join(piece for piece in self.pieces if isinstance(piece, str))

    @property
    def output_tokens(self):
        return len(self.pieces) + len(self.reasoning.split()) + 5 * len(self.calls)

    def ends(self, *kinds):
        return isinstance(self.ending, kinds)

    def make_id(self, prefix, index=0):
        return f"{prefix}_{self.id}_{index}{THOUGHT if self.reasoning else ''}"


def arguments_text(call):
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)


def arguments_value(call):
    with suppress(TypeError, ValueError):
        return json.loads(call.arguments)
    return call.arguments


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]
