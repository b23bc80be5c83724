"""Run the detectors over a text, which may be JSON."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from pydantic_core import from_json

from sabar.contracts.guardrails import TOKEN, Checks, compile_pattern
from sabar.runtime.detection.detectors import (
    accounts,
    addresses,
    credentials,
    links,
    national_ids,
    phones,
)
from sabar.runtime.detection.detectors.hits import Hit, check_deadline
from sabar.runtime.detection.detectors.terms import Term, keyword
from sabar.runtime.detection.normalisation import NormalisedText, View, fold
from sabar.runtime.storage.masks import MaskedValue

_LEAF = re.compile(r'"((?:[^"\\]++|\\.)*+)"(\s*+:)?|-?[0-9][0-9.eE+-]*+')
# In this order, the kind with the stronger proof wins a value that fits two.
_PII: dict[str, Callable[[str], Iterator[Hit]]] = {
    "email": addresses.emails,
    "iban": accounts.ibans,
    "national_id": national_ids.national_ids,
    "card": accounts.cards,
    "ip": addresses.ips,
}


class Span(NamedTuple):
    """Where a check found a value in the original text."""

    start: int
    end: int
    check: str
    value: MaskedValue
    bare: bool = False
    """It is a JSON number, so its token needs quotes."""


class Document:
    """A text to search for values. If it is JSON, only its keys and values are searched."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._leaves: list[tuple[int, int, bool]] | None = None
        self._reading = NormalisedText(self._without_structure() if _is_json(text) else text)

    def find(self, checks: Checks) -> list[Span]:
        """Run the detectors of these checks, and leave out the allowed values."""
        allowed = set(map(fold, checks.allow))
        found = self._detected(checks)
        return [s for s in found if not (allowed and fold(s.value.text or "") in allowed)]

    def find_values(self, values: Mapping[MaskedValue, Term], check: str) -> list[Span]:
        """Find values that are already known, in any spelling."""
        spans = []
        for value, term in values.items():
            check_deadline()
            if not term.may_be_in(self._reading.folded.text):
                continue
            text = value.text or ""
            # "Will" is a name and "will" is not.
            proper = value.kind == "name" and text.istitle() and text.isalpha()
            for start, end in self._places(term):
                if not (proper and self.text[start:end].islower()):
                    spans.append(Span(start, end, check, value))
        return spans

    def settle(self, spans: Iterable[Span]) -> list[Span]:
        """Sort and trim spans: no overlap, no token, and each within one JSON string or number."""
        settled: list[Span] = []
        covered = 0
        taken = [(token.start(), -token.end(), -1, None) for token in self.tokens]
        ranked = [(span.start, -span.end, rank, span) for rank, span in enumerate(spans)]
        for start, end, _, span in sorted([*taken, *ranked], key=lambda entry: entry[:3]):
            if span and -end > covered:
                for piece in self._within_leaves(span._replace(start=max(start, covered))):
                    settled.append(piece)
                    covered = piece.end
            covered = max(covered, -end)
        return settled

    @cached_property
    def tokens(self) -> list[re.Match[str]]:
        return list(TOKEN.finditer(self.text))

    def _detected(self, checks: Checks) -> Iterator[Span]:
        plain = self._reading.plain
        if checks.secrets:
            yield from self._spans("secrets", plain, credentials.secrets(plain.text))
        for name, pattern in checks.patterns.items():
            matches = compile_pattern(pattern).finditer(plain.text)
            yield from self._spans(
                "patterns", plain, (Hit(m.start(), m.end(), name, m[0]) for m in matches)
            )
        for kind, detect in _PII.items():
            if kind in checks.pii:
                view = self._reading.decoded
                yield from self._spans("pii", view, detect(view.text))
        if "phone" in checks.pii:
            view = self._reading.decoded
            yield from self._spans("pii", view, phones.phones(view.text, checks.phone_regions))
        if checks.urls is not None:
            yield from self._spans("urls", plain, links.urls(plain.text, checks.urls))
        for written in checks.keywords:
            for start, end in self._places(keyword(written)):
                text = NormalisedText(self.text[start:end]).decoded.text
                # Look-alike letters count within a Latin word, and not as a word of their own.
                if not (written.isascii() and re.fullmatch("[\u0370-\u052f]+", text)):
                    yield Span(start, end, "keywords", MaskedValue("keyword", fold(text), text))

    def _spans(self, check: str, view: View, hits: Iterable[Hit]) -> Iterator[Span]:
        for hit in hits:
            check_deadline()
            if hit.end > hit.start:
                value = MaskedValue(hit.kind, hit.key, view.text[hit.start : hit.end], hit.elusive)
                yield Span(*view.origin(hit.start, hit.end), check, value)

    def _places(self, term: Term) -> Iterator[tuple[int, int]]:
        check_deadline()
        view = self._reading.folded
        for start, end in term.within(view.text):
            start, end = view.origin(start, end)
            while "\u0300" <= self.text[end : end + 1] <= "\u036f":  # An accent written apart.
                end += 1
            yield start, end

    def _without_structure(self) -> str:
        """Put each JSON key and value on its own line, at its own offset, a key with its colon."""
        self._leaves, pieces, position = [], list[str](), 0
        for leaf in _LEAF.finditer(self.text):
            bare = leaf[1] is None
            start, end = leaf.span(0 if bare else 1)
            self._leaves.append((start, end, bare))
            pieces += ("\n" * (start - position), self.text[start:end], ":" if leaf[2] else "")
            position = end + bool(leaf[2])
        return "".join(pieces)

    def _within_leaves(self, span: Span) -> Iterator[Span]:
        if self._leaves is None:
            yield span
            return
        first = max(0, bisect_right(self._leaves, span.start, key=lambda leaf: leaf[0]) - 1)
        for index in range(first, len(self._leaves)):
            start, end, bare = self._leaves[index]
            if start >= span.end:
                return
            if end > max(start, span.start):
                start, end = (start, end) if bare else (max(start, span.start), min(end, span.end))
                yield span._replace(start=start, end=end, bare=bare)


def with_terms(values: Iterable[MaskedValue]) -> dict[MaskedValue, Term]:
    """Prepare values to be found, once for all the texts of a history."""
    return {value: Term(value.text or "") for value in values}


def replaced(text: str, spans: Sequence[Span], tokens: Sequence[str]) -> str:
    """Replace each span of the text with its token."""
    pieces, position = list[str](), 0
    for span, token in zip(spans, tokens, strict=True):
        pieces += (text[position : span.start], f'"{token}"' if span.bare else token)
        position = span.end
    return "".join((*pieces, text[position:]))


def _is_json(text: str) -> bool:
    if not text.lstrip().startswith(("{", "[")):
        return False
    try:
        from_json(text, allow_inf_nan=False)
    except ValueError:
        return False
    return True
