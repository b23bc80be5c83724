"""Replace found values with tokens such as `<EMAIL_1>`, and keep existing tokens distinct."""

from collections import defaultdict
from collections.abc import Sequence

from sabar.contracts.failures import SabarError
from sabar.contracts.guardrails import (
    TOKEN,
    Passage,
)
from sabar.runtime.detection.document import Span, replaced
from sabar.runtime.storage.masks import MaskedValue, Masks
from sabar_guardrail.unmasking import tokens_in

MOST_VALUES = 20_000
LONGEST_VALUE = 100_000
_HIGHEST_RESERVED = 10**8
_MOST_RESERVED_KINDS = 200


async def mask_spans(
    masks: Masks, org: str, table: str, texts: Sequence[str], found: Sequence[list[Span]]
) -> list[str]:
    """Return the texts with a token for each span. The same value always gets the same token."""
    values = list(dict.fromkeys(span.value for spans in found for span in spans))
    if len(values) > MOST_VALUES:
        message = f"The text is over the limit of {MOST_VALUES:,} different values to mask"
        raise SabarError("limit_exceeded", message)
    if any(len(value.text or "") > LONGEST_VALUE for value in values):
        message = f"A value to mask is over the limit of {LONGEST_VALUE:,} characters"
        raise SabarError("limit_exceeded", message)
    token_of = dict(zip(values, await masks.tokens(org, table, values), strict=True))
    return [
        replaced(text, spans, [token_of[span.value] for span in spans])
        for text, spans in zip(texts, found, strict=True)
    ]


async def move_tokens(masks: Masks, org: str, table: str, passages: Sequence[Passage]) -> list[str]:
    """Give the passages' texts with their tokens in `table`, so that none changes its meaning."""
    by_table: defaultdict[str, list[str]] = defaultdict(list)
    for passage in passages:
        by_table[passage.table or table].append(passage.text)
    await _reserve_foreign_tokens(masks, org, table, tokens_in(by_table.pop(table, [])))
    renamed: dict[str | None, dict[str, str]] = {}
    for other, texts in by_table.items():
        if found := tokens_in(texts):
            known = await masks.values(org, other, found)
            lost = {
                token: MaskedValue(kind, f"{other}\0{token}", None) for token, kind in found.items()
            }
            tokens = await masks.tokens(org, table, list((lost | known).values()))
            renamed[other] = dict(zip(found, tokens, strict=True))
    return [_renamed(passage.text, renamed.get(passage.table)) for passage in passages]


async def _reserve_foreign_tokens(
    masks: Masks, org: str, table: str, found: dict[str, str]
) -> None:
    """Reserve the numbers of tokens that came from outside, so that no value gets one."""
    issued = await masks.values(org, table, found) if found else {}
    highest: dict[str, int] = {}
    for token in found.keys() - issued.keys():
        kind, number = found[token], int(token[len(found[token]) + 2 : -1])
        if number < _HIGHEST_RESERVED:
            highest[kind] = max(number, highest.get(kind, 0))
    if len(highest) > _MOST_RESERVED_KINDS:
        message = f"The text is over the limit of {_MOST_RESERVED_KINDS} kinds of token"
        raise SabarError("limit_exceeded", message)
    if highest:
        await masks.reserve(org, table, highest)


def _renamed(text: str, names: dict[str, str] | None) -> str:
    return TOKEN.sub(lambda token: names[token[0]], text) if names else text
