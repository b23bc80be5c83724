"""Take out of an event whatever a mask of its run would hide, before any of them has run."""

from collections.abc import Sequence

from pydantic_core import from_json

from sabar.contracts.base import Json
from sabar.contracts.guardrails import Checks
from sabar.contracts.messages import Origin
from sabar.contracts.values import as_text
from sabar.engine.definition.plan import Plan
from sabar.engine.machine.sizes import rough_size
from sabar.runtime.storage.masks import MaskedValue

HIDDEN = "•••"
MOST_CHARS = 100_000
_OF_THE_PERSON = ("user", "conversation")


def masks_of(plan: Plan, origin: Origin) -> list[Checks]:
    """List the checks of every mask in the workflow, on whichever branch, and of its parent's."""
    rules = [each.own for each in plan.protections.values()]
    rules += origin.masking.rules if origin.masking else ()
    return [rule.checks for rule in rules if rule and rule.mode == "mask"]


def masked_event(
    event: dict[str, Json], masks: Sequence[Checks], known: Sequence[MaskedValue]
) -> dict[str, Json] | None:
    """Give the event with `HIDDEN` for each masked value. None if they cannot be told now."""
    if any(checks.names or checks.addresses for checks in masks):
        return None
    # A sender's id is often a phone number, with nothing around it to say so.
    dropped = ("headers", *(_OF_THE_PERSON if any(checks.pii for checks in masks) else ()))
    kept = {name: value for name, value in event.items() if name not in dropped}
    if rough_size(kept, MOST_CHARS) >= MOST_CHARS:
        return None
    texts = _masked([as_text(value) for value in kept.values()], masks, known)
    return {
        name: text if isinstance(value, str | int | float) else from_json(text)
        for (name, value), text in zip(kept.items(), texts, strict=True)
    }


def _masked(texts: list[str], masks: Sequence[Checks], known: Sequence[MaskedValue]) -> list[str]:
    # Slow to import, and needed only where a workflow has a mask.
    from sabar.runtime.detection.document import Document, replaced, with_terms

    documents = [Document(text) for text in texts]
    found = [[span for checks in masks for span in each.find(checks)] for each in documents]
    values = with_terms({*known, *(s.value for spans in found for s in spans if s.value.elusive)})
    masked = []
    for document, detected in zip(documents, found, strict=True):
        spans = document.settle([*detected, *document.find_values(values, "known")])
        masked.append(replaced(document.text, spans, [HIDDEN] * len(spans)))
    return masked
