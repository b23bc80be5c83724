"""A metric's settings, and the metrics that compare two values."""

import math
import re
import unicodedata
from collections.abc import Set
from contextlib import suppress
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator
from rapidfuzz.distance import Levenshtein

from sabar.blocks.settings import Condition, Editor, Text
from sabar.contracts.base import Json, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.scores import JUDGED, MetricType, Score
from sabar.contracts.values import as_text, parse_json

# The orchestrator computes the distance, whose cost is the product of the two lengths.
LONGEST_SIMILAR = 20_000

_TAKES: dict[MetricType, tuple[str, ...]] = {
    "correctness": ("expected", "actual", "question", "guidance"),
    "helpfulness": ("actual", "question", "guidance"),
    "exact_match": ("expected", "actual", "ignore_case"),
    "similarity": ("expected", "actual", "ignore_case"),
    "tools_used": ("expected",),
    "expression": ("expression", "lower_is_better"),
}
_REQUIRED = ("expected", "expression")


def _spelled(name: object) -> object:
    return re.sub(r"[ -]", "_", name.strip().lower()) if isinstance(name, str) else name


class Metric(UserInput):
    type: Annotated[MetricType, BeforeValidator(_spelled)]
    name: Annotated[Text, Field(max_length=100)] = ""
    """By default, its type."""
    expected: Json = None
    """Usually a column, as in `{event.body.answer}`. A row where it is blank gets no score."""
    actual: Json = "{last_output}"
    """What is scored."""
    question: Json = "{input}"
    """For a judge: what was asked."""
    guidance: Annotated[Text, Editor()] = ""
    """For a judge: what matters in this workflow."""
    ignore_case: bool = False
    expression: Condition | None = None
    """CEL that gives a number, or true for 1 and false for 0."""
    lower_is_better: bool = False

    @model_validator(mode="after")
    def _has_what_its_type_takes(self) -> Self:
        takes, fields = _TAKES[self.type], type(self).model_fields
        for name in sorted(self.model_fields_set - {"type", "name", *takes}):
            if getattr(self, name) != fields[name].default:
                raise ValueError(f"`{name}` does not go with the type {self.type}")
        if (needed := takes[0]) in _REQUIRED and getattr(self, needed) in (None, ""):
            raise ValueError(f"the type {self.type} needs `{needed}`")
        return self

    @property
    def label(self) -> str:
        return self.name or self.type

    @property
    def judged(self) -> bool:
        return self.type in JUDGED


def exact_match(actual: Json, expected: Json, *, ignore_case: bool) -> Score:
    """Score 1 if the two are equal. Both are read as JSON, as a cell is often JSON's text."""
    first, second = (_read(_tidied(each, ignore_case)) for each in (actual, expected))
    if first == second and isinstance(first, bool) == isinstance(second, bool):
        return Score(value=1)
    return Score(value=0, reason=f"Expected {_start(expected)}, got {_start(actual)}")


def similarity(actual: Json, expected: Json, *, ignore_case: bool) -> Score:
    if max(len(as_text(actual)), len(as_text(expected))) > LONGEST_SIMILAR:
        message = f"Similarity takes texts of up to {LONGEST_SIMILAR:,} characters"
        raise SabarError("limit_exceeded", message)
    texts = _tidied(actual, ignore_case), _tidied(expected, ignore_case)
    return Score(value=Levenshtein.normalized_similarity(*texts))


def tools_used(used: Set[str], expected: Json) -> Score:
    """Score how many of the expected tools were used, each named as `node` or `node/tool`."""
    given = _read(expected) if isinstance(expected, str) else expected
    names = given if isinstance(given, list) else re.split(r"[,;\n]", as_text(expected))
    wanted = dict.fromkeys(filter(None, (as_text(name).strip() for name in names)))
    if not wanted:
        return Score(value=not used, reason=f"Used {', '.join(sorted(used))}" if used else "")
    known = {name.casefold() for each in used for name in (each, *each.split("/", 1))}
    absent = [name for name in wanted if name.casefold() not in known]
    reason = f"Did not use {_start(', '.join(absent))}" if absent else ""
    return Score(value=1 - len(absent) / len(wanted), reason=reason)


def number(value: Json) -> Score:
    # Bounded, so that the squares in a variance stay finite.
    if not (isinstance(value, int | float) and math.fabs(value) < 1e100):
        message = f"The expression gives {_start(repr(value))}, not a number, true or false"
        raise SabarError("condition_failed", message)
    return Score(value=value)


def _tidied(value: Json, ignore_case: bool) -> str:
    text = unicodedata.normalize("NFC", as_text(value)).replace("\r\n", "\n").strip()
    return text.casefold() if ignore_case else text


def _read(text: str) -> Json:
    with suppress(SabarError):
        return parse_json(text, Limits(), "It")
    return text


def _start(value: Json) -> str:
    text = as_text(value)
    return text if len(text) <= 200 else f"{text[:200]}…"
