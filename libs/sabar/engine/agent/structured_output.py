"""Read a model's answer as JSON that fits a schema."""

import re
from collections.abc import Iterator

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.schemas import Schema
from sabar.contracts.values import Output, parse_json

INVALID_OUTPUT = "invalid_output"

_FENCE = re.compile(r"```[A-Za-z0-9]{0,10}")


def read_answer(text: str, schema: Schema, limits: Limits) -> Output:
    unreadable: list[str] = []
    for candidate in _candidates(text.strip()):
        try:
            value = parse_json(candidate, limits, "it")
        except SabarError as error:
            unreadable.append(error.failure.message)
            continue
        if mismatch := schema.mismatch(value):
            raise SabarError(INVALID_OUTPUT, mismatch)
        return Output(raw=candidate, parsed=value)
    raise SabarError(INVALID_OUTPUT, unreadable[0])


def _candidates(text: str) -> Iterator[str]:
    # As it is first: one of its strings may hold a fence.
    yield text
    if (fence := _FENCE.search(text)) and (end := text.rfind("```")) >= fence.end():
        yield text[fence.end() : end].strip()
    for opening, closing in sorted((("{", "}"), ("[", "]")), key=lambda pair: text.find(pair[0])):
        if 0 <= (start := text.find(opening)) < (end := text.rfind(closing)):
            yield text[start : end + 1]
