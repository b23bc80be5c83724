"""Separate a reply's answer from reasoning that ends in `</think>` and has no opening tag.

Many open models write such text, because their chat template puts `<think>` in the prompt. Until
the closing tag comes, the reasoning looks like an answer, and an answer may also quote the tag.
"""

import re
from collections.abc import Iterator
from itertools import islice

from pydantic_core import from_json

from sabar.contracts.transcript import THINK_CLOSE, THINK_OPEN, ModelRequest

_LOOKAHEAD = 24
_MOST_TAGS = 20
_JSON_STARTS = '{["`'
_ENCLOSURES = ("''", "**", "()", "[]", "||", "«»", "“”", "\u2018\u2019")
_MID_SENTENCE = re.compile(r"[\w,:] \Z")
_SENTENCE_GOES_ON = re.compile(r"[.,:;)](?!\w)| [a-z]+ [a-z]")
_QUOTE = re.compile(r'(?<!\\)"')
_FENCED = re.compile(r"\A```\w*|```\Z")


class AnswerText:
    """Collects a reply's text, and hands out the part that may be streamed."""

    def __init__(self, request: ModelRequest, *, possible: bool, expected: bool) -> None:
        """With `expected`, the model is known to reason this way, so its text waits for the tag."""
        self.had_reasoning = False
        self._request = request
        self._possible = self._watching = possible
        self._expected = expected
        self._reasoned_apart = False
        self._pieces: list[str] = []
        self._taken = 0
        self._start = 0
        self._first = self._tail = ""
        self._judged = 0
        """How many tags have turned out to be quoted."""
        self._undecided = False
        self._awaited = 0
        """How many more characters it takes to judge the undecided tag."""

    def note_separate_reasoning(self) -> None:
        """Note that the reply's reasoning came in a field or a block of its own."""
        self._reasoned_apart, self._expected = True, False

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        if self._watching:
            self._first = self._first or piece.lstrip()[:1]
            self._tail = self._tail[1 - len(THINK_CLOSE) :] + piece
            self._awaited -= len(piece)
            is_due = self._awaited <= 0 and piece.strip()
            if is_due if self._undecided else THINK_CLOSE in self._tail:
                self._judge("".join(self._pieces), ended=False)

    def take(self) -> str:
        """Return the text that is new since the last time, unless it may be reasoning."""
        is_not_json = self._request.output is not None and self._first not in _JSON_STARTS
        if self._watching and (self._expected or self._undecided or is_not_json):
            return ""
        start, self._taken = self._taken, len(self._pieces)
        return "".join(self._pieces[start:])

    def finish(self, *, has_calls: bool, truncated: bool) -> str:
        """Return the whole answer."""
        if self._watching and THINK_CLOSE in (text := "".join(self._pieces)):
            self._judge(text, ended=True, may_be_empty=has_calls or truncated or self._expected)
        only_reasoning = self._watching and self._expected and truncated
        self._watching = False
        text = "" if only_reasoning else "".join(self._pieces)[self._start :]
        if self._possible and self._request.output is not None and THINK_CLOSE in text:
            return _json_after_a_tag(text) or text
        return text

    def settle(self, answer: str) -> None:
        """Stream the finished answer in place of the model's text, if none of that has gone out."""
        if not self._taken:
            self._pieces = [answer]

    def _judge(self, text: str, *, ended: bool, may_be_empty: bool = False) -> None:
        self._undecided = False
        for before, after in islice(_splits(text), self._judged, None):
            if not ended and (len(after) < _LOOKAHEAD or after.isspace()):
                self._undecided, self._awaited = True, _LOOKAHEAD - len(after)
                return
            if (may_be_empty or after.strip()) and self._ends_reasoning(before, after):
                self._watching, self.had_reasoning = False, bool(before.strip())
                if self._taken:
                    # The rest follows what went out, and the logged answer then replaces it all.
                    self._start = len(text) - len(after.lstrip())
                else:
                    self._pieces = [after.lstrip()]
                return
            self._judged += 1
        self._watching = self._judged < _MOST_TAGS

    def _ends_reasoning(self, before: str, after: str) -> bool:
        if _is_quoted(before, after) or (self._reasoned_apart and before.strip()):
            return False
        return self._expected or not _mentions_the_tag(self._request)


def without_reasoning(request: ModelRequest, streamed: str) -> str:
    """Return what a reply that was cut short had said of its answer."""
    text = AnswerText(request, possible=True, expected=False)
    text.add(streamed)
    return text.finish(has_calls=False, truncated=True)


def _splits(text: str) -> Iterator[tuple[str, str]]:
    """Yield the text before and after each of the first closing tags."""
    for tag in islice(re.finditer(THINK_CLOSE, text), _MOST_TAGS):
        yield text[: tag.start()], text[tag.end() :]


def _is_quoted(before: str, after: str) -> bool:
    line = before.rpartition("\n")[2]
    return bool(
        THINK_OPEN in before
        or before.count("```") % 2
        or line.replace("```", "").count("`") % 2
        or len(_QUOTE.findall(line)) % 2
        or line[-1:] + after[:1] in _ENCLOSURES
        or _MID_SENTENCE.search(line[-2:])
        or (not line[-1:].strip() and _SENTENCE_GOES_ON.match(after[:_LOOKAHEAD]))
    )


def _mentions_the_tag(request: ModelRequest) -> bool:
    told = (message.text for message in request.messages if message.role != "assistant")
    return any("think>" in text for text in (request.instructions, *told))


def _json_after_a_tag(text: str) -> str | None:
    """Return the JSON that follows a closing tag, unless the text is JSON as it stands."""
    if _is_json(text):
        return None
    return next((after.lstrip() for _, after in _splits(text) if _is_json(after)), None)


def _is_json(text: str) -> bool:
    try:
        from_json(_FENCED.sub("", text.strip()))
    except ValueError:
        return False
    return True
