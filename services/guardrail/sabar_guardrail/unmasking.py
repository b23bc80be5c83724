"""Put the real values back in place of tokens such as `<EMAIL_1>`."""

import re
from collections.abc import Iterable

from sabar.contracts.failures import SabarError
from sabar.contracts.guardrails import (
    PII_KINDS,
    TOKEN,
    PassageResult,
    ScreeningRequest,
    ScreeningResult,
)
from sabar.contracts.values import as_text
from sabar.runtime.storage.masks import Masks


async def restore(masks: Masks, org: str, screen: ScreeningRequest) -> ScreeningResult:
    """Replace the tokens of the wanted kinds with their values."""
    kinds = {*screen.restore, *((*PII_KINDS, "name", "address") if "pii" in screen.restore else ())}
    found = tokens_in(passage.text for passage in screen.passages)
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


def tokens_in(texts: Iterable[str]) -> dict[str, str]:
    """Find the tokens in these texts, with the kind of each."""
    return {token[0]: token[1].lower() for text in texts for token in TOKEN.finditer(text)}
