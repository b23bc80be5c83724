"""Estimate the size of values, cheaply."""

from sabar.contracts import facts as f
from sabar.contracts.base import Json

COMMIT_BYTES = 8 * 1024 * 1024
"""Work pauses once a commit has made this much, since all of that is in memory at once."""


def made_by(fact: f.Fact) -> int:
    """Roughly the size of the values that the engine may have made for a fact."""
    match fact.kind:
        case "step_ended" if fact.output:
            return len(fact.output.raw)
        case "call_sent" if fact.action:
            return rough_size(fact.action.settings, COMMIT_BYTES)
        case "call_sent" if fact.ask:
            return len(fact.ask.message)
        case "pass_started":
            return len(fact.instructions) + len(fact.message.text)
        case "posted":
            return len(fact.text)
        case _:
            return 0


def rough_size(value: Json, enough: int) -> int:
    """Roughly the length of a value's JSON. Counting stops once it has reached `enough`."""
    size, pending = 0, [value]
    while pending and size < enough:
        each = pending.pop()
        if isinstance(each, str):
            size += len(each) + 2
        elif isinstance(each, dict | list):
            size += 2 * len(each) + 2
            if size < enough:
                pending += (*each, *each.values()) if isinstance(each, dict) else each
        else:
            size += 3
    return size
