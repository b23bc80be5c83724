"""A catalogue's entry as a template, and how to read a finished message's values with it."""

import re
from dataclasses import dataclass
from typing import Self

PLACEHOLDER = re.compile(r"%\((\w+)\)s")
WORD = re.compile(r"[A-Za-z]+")
_FIGURE = re.compile(r"-?[0-9][0-9,.]*(e[+-][0-9]+)?")
_QUOTES = {"'": "'", '"': '"', "`": "`", "“": "”"}
# Placeholders of these names hold a user's or a remote system's words.
_VERBATIM = re.compile(r"(actual|comment|name|printed|said|text|tool|words|workflow|written)\d*")


@dataclass(frozen=True)
class Template:
    literals: tuple[str, ...]
    """The text around the placeholders: one more than there are names."""
    names: tuple[str, ...]
    translation: str

    @classmethod
    def parse(cls, english: str, translation: str) -> Self:
        parts = PLACEHOLDER.split(english)
        literals = tuple(each.replace("%%", "%") for each in parts[::2])
        return cls(literals, tuple(parts[1::2]), translation)

    @property
    def weight(self) -> int:
        return sum(map(len, self.literals))

    @property
    def is_weak(self) -> bool:
        """True if it has so few letters, as "Row %(number)s" has, that others' sentences fit it."""
        return self.weight < 12

    @property
    def is_glue(self) -> bool:
        """True of such as "%(first)s or %(last)s", which is only ever a part of a message."""
        return self.weight < 6 and self.literals[0] == self.literals[-1] == ""

    @property
    def keyword(self) -> str:
        """The longest word that every message of this template holds whole, or else ""."""
        words = WORD.findall("VALUE".join(self.literals))
        return max((word for word in words if "VALUE" not in word), key=len, default="")

    def values_in(self, message: str) -> list[str] | None:
        """Each literal is taken at its first place, so the time is linear."""
        first, *between, last = self.literals
        start, end = len(first), len(message) - len(last)
        if start > end or not (message.startswith(first) and message.endswith(last)):
            return None
        values = []
        for literal in between:
            if (found := message.find(literal, start, end)) < 0:
                return None
            values.append(message[start:found])
            start = found + len(literal)
        values.append(message[start:end])
        figures = (value for name, value in zip(self.names, values, strict=True) if is_figure(name))
        return values if all(map(_FIGURE.fullmatch, figures)) else None

    def is_quoted(self, index: int) -> bool:
        return _QUOTES.get(self.literals[index][-1:]) == self.literals[index + 1][:1]

    def is_verbatim(self, index: int) -> bool:
        return self.is_quoted(index) or bool(_VERBATIM.fullmatch(self.names[index]))


def is_figure(name: str) -> bool:
    return name in ("n", "number") or name.endswith("_n")
