"""Find the catalogue's entries that a finished English message was made from."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from sabar.i18n.hints import WHO_RAISES_LIMITS, without_hints
from sabar.i18n.templates import WORD, Template, is_figure

_JOINT = re.compile(r"(; |: |\. |\n+)")
_ONE_QUOTE = re.compile(r"'[^']*'")
_NAMES = re.compile(r"\S*(, \S+)*")
_LONGEST_MESSAGE = 8000
# A value in a value in a value…: deeper than any message of ours.
_DEEPEST = 8
# The most joints inside one entry that is itself joined to others.
_MOST_JOINTS = 6
# Bounds the time that a message full of a user's punctuation can take.
_MOST_READINGS = 4000


@dataclass(frozen=True)
class Typography:
    joints: Mapping[str, str]
    quotes: tuple[str, str]
    figures: Mapping[int, str]


class _Reading(NamedTuple):
    weight: int
    """How many characters of the English the catalogue accounts for."""
    text: str


class Translator:
    def __init__(
        self, language: str, entries: Mapping[tuple[str, str], str], typography: Typography
    ) -> None:
        """`entries` maps a context, which is "" for a message, and the English to a translation."""
        self.language, self.typography = language, typography
        self._entries = entries
        self._whole: dict[str, str] = {}
        self._by_keyword: dict[str, list[Template]] = defaultdict(list)
        for (context, english), translation in entries.items():
            if context:
                continue
            template = Template.parse(english, translation)
            if template.names:
                self._by_keyword[template.keyword].append(template)
            else:
                self._whole[template.literals[0]] = translation % {}
        self._cached = lru_cache(2048)(lambda message: _Search(self).read(message, 0).text)

    def say(self, message: str) -> str:
        """What matches no entry stays as it is."""
        if not self._entries or len(message) > _LONGEST_MESSAGE:
            return message
        return self._whole.get(message) or self._cached(message)

    @cached_property
    def for_screens(self) -> "Translator":
        return _ScreenTranslator(self.language, self._entries, self.typography)

    def term(self, context: str, english: str, default: str = "") -> str:
        """A text with no placeholder, such as a setting's help, looked up whole."""
        return self._entries.get((context, english), default or english)

    def phrase(self, english: str) -> str | None:
        """A lone word may be anybody's, so it is no phrase."""
        return self._whole.get(english) if " " in english else None

    def candidates(self, text: str) -> Iterator[Template]:
        for word in dict.fromkeys([*WORD.findall(text), ""]):
            yield from self._by_keyword.get(word, ())


class _ScreenTranslator(Translator):
    """Leaves out the hints that only an operator can follow."""

    def say(self, message: str) -> str:
        return without_hints(super().say(message), super().say(WHO_RAISES_LIMITS))


class _Search:
    """One message's readings. The one that accounts for most of its text wins."""

    def __init__(self, translator: Translator) -> None:
        self._translator = translator
        self._typography = translator.typography
        self._known: dict[str, _Reading] = {}

    def read(self, text: str, depth: int) -> _Reading:
        """As one entry, or as several that are joined."""
        core = text.strip()
        if " " not in core or depth > _DEEPEST:
            return _Reading(0, text)
        best = self._as_entry(core, depth)
        if (joined := self._as_series(core, depth)).weight > best.weight:
            best = joined
        return _Reading(best.weight, text.replace(core, best.text, 1))

    def _as_series(self, text: str, depth: int) -> _Reading:
        parts = _JOINT.split(text)
        if len(parts) == 1 or len(self._known) >= _MOST_READINGS:
            return _Reading(0, text)
        # Pieces are at even places. `best[n]` reads those before the place n.
        best = {0: _Reading(0, "")}
        for end in range(1, len(parts) + 1, 2):
            readings = []
            for start in range(max(0, end - 1 - 2 * _MOST_JOINTS), end, 2):
                last = self._as_entry("".join(parts[start:end]), depth)
                before, joint = best[start], parts[start - 1] if start else ""
                if last.weight or (before.weight and joint == "; "):
                    joint = self._typography.joints.get(joint, joint)
                readings.append(
                    _Reading(before.weight + last.weight, before.text + joint + last.text)
                )
            best[end + 1] = max(readings, key=lambda each: each.weight)
        return best[len(parts) + 1]

    def _as_entry(self, text: str, depth: int) -> _Reading:
        if text in self._known or len(self._known) >= _MOST_READINGS:
            return self._known.get(text, _Reading(0, text))
        best = self._known[text] = _Reading(0, text)
        if whole := self._translator.phrase(text):
            best = _Reading(len(text), whole)
        else:
            for template in self._translator.candidates(text):
                if (filled := self._fill(template, text, depth)) and filled.weight > best.weight:
                    best = filled
        self._known[text] = best
        return best

    def _fill(self, template: Template, text: str, depth: int) -> _Reading | None:
        if template.is_glue and not depth:
            return None
        values = template.values_in(text)
        if values is None and not template.is_weak:
            values = template.values_in(text + " ")  # An empty last value took its space with it.
        if values is None:
            return None
        weight, filled = template.weight, {}
        for index, (name, value) in enumerate(zip(template.names, values, strict=True)):
            reading = self._value(template, index, value, depth)
            is_plain = reading.weight or template.is_quoted(index) or _NAMES.fullmatch(value)
            if template.is_weak and not (is_plain or _ONE_QUOTE.fullmatch(value)):
                return None
            weight += max(reading.weight - 1, 0)  # On a tie, one entry beats two.
            filled[name] = reading.text
        return _Reading(weight, (template.translation % filled).rstrip(" "))

    def _value(self, template: Template, index: int, value: str, depth: int) -> _Reading:
        name = template.names[index]
        if is_figure(name):
            return _Reading(0, value.translate(self._typography.figures))
        if template.is_quoted(index):
            return _Reading(0, value)
        if _ONE_QUOTE.fullmatch(value):
            return _Reading(0, value[1:-1].join(self._typography.quotes))
        if template.is_verbatim(index):
            return _Reading(0, value)
        if (term := self._translator.term(name, value)) != value:
            return _Reading(len(value), term)
        return self.read(value, depth + 1)
