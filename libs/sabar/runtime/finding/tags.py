"""Fill in a trigger's tags. One that cannot be worked out is left out."""

from collections.abc import Mapping

from sabar.blocks.trigger_tags import MAX_TAG_CHARS
from sabar.contracts.base import Json
from sabar.contracts.guardrails import TOKEN
from sabar.contracts.limits import Limits
from sabar.engine.expressions.placeholders import MISSING, Placeholder, dig, parse
from sabar.runtime.finding.input_values import values_in
from sabar.runtime.finding.masked_events import HIDDEN
from sabar.runtime.finding.terms import one_line

_LIMITS = Limits()


def filled_tags(templates: Mapping[str, str], event: dict[str, Json]) -> dict[str, str]:
    tags = {}
    for name, template in templates.items():
        pieces = [p if isinstance(p, str) else _text_of(p, event) for p in parse(template)]
        if None in pieces:
            continue
        text = one_line("".join(filter(None, pieces)), MAX_TAG_CHARS)
        # A token stands for another person in each run.
        if text and HIDDEN not in text and not TOKEN.search(text):
            tags[name] = text
    return tags


def _text_of(placeholder: Placeholder, event: dict[str, Json]) -> str | None:
    found = (
        dig(event, ("body", *each.path) if each.root == "input" else each.path)
        for each in placeholder.references
    )
    value = next((each for each in found if each is not MISSING and each is not None), MISSING)
    if value is MISSING and (value := placeholder.fallback(_LIMITS)) is MISSING:
        return None
    values, _ = values_in(value, most=MAX_TAG_CHARS // 2)
    return ", ".join(one_line(each.text, MAX_TAG_CHARS) for each in values)
