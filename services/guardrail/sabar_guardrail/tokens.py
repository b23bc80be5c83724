"""Handle the tokens that a text already holds: restore their values, or move them to a table."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from sabar.contracts.failures import SabarError
from sabar.contracts.guardrails import (
    PII_KINDS,
    TOKEN,
    Passage,
    PassageResult,
    ScreeningRequest,
    ScreeningResult,
)
from sabar.contracts.values import as_text
from sabar.runtime.storage.masks import MaskedValue, Masks

_HIGHEST_RESERVED = 10**8
_MOST_RESERVED_KINDS = 200


async def restore(masks: Masks, org: str, screen: ScreeningRequest) -> ScreeningResult:
    """Replace the tokens of the wanted kinds with their values."""
    kinds = {*screen.restore, *((*PII_KINDS, "name", "address") if "pii" in screen.restore else ())}
    found = _tokens(passage.text for passage in screen.passages)
    wanted = [token for token, kind in found.items() if kind in kinds]
    values = await masks.values(org, screen.table, wanted) if wanted else {}
    texts = {token: value.text for token, value in values.items() if value.text is not None}
    if unknown := [token for token in wanted if token not in texts]:
        message = f"No value is known for {', '.join(unknown[:10])}. Ask for it again"
        raise SabarError("unknown_mask", message)

    def put_back(token: re.Match[str]) -> str:
        return as_text([texts[token[0]]])[2:-2] if token[0] in texts else token[0]

    restored = (TOKEN.sub(put_back, passage.text) for passage in screen.passages)
    return ScreeningResult(passages=tuple(PassageResult(text=text) for text in restored))


async def move_tokens(masks: Masks, org: str, table: str, passages: Sequence[Passage]) -> list[str]:
    """Give the passages' texts with their tokens in `table`, so that none changes its meaning."""
    by_table: defaultdict[str, list[str]] = defaultdict(list)
    for passage in passages:
        by_table[passage.table or table].append(passage.text)
    await _reserve_foreign_tokens(masks, org, table, _tokens(by_table.pop(table, [])))
    renamed: dict[str | None, dict[str, str]] = {}
    for other, texts in by_table.items():
        if found := _tokens(texts):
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


def _tokens(texts: Iterable[str]) -> dict[str, str]:
    """Find the tokens in these texts, with the kind of each."""
    return {token[0]: token[1].lower() for text in texts for token in TOKEN.finditer(text)}


def _renamed(text: str, names: dict[str, str] | None) -> str:
    return TOKEN.sub(lambda token: names[token[0]], text) if names else text
