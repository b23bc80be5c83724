"""Check the placeholders in a trigger's tags."""

from sabar.contracts.secret_fields import is_secret_field
from sabar.engine.definition.source import Path
from sabar.engine.expressions.placeholders import Reference
from sabar.engine.validation.report import Report


def check_tag_reference(report: Report, path: Path, found: Reference) -> None:
    if found.root not in ("input", "event"):
        message = "a tag is worked out before the run starts, from {input.…} or {event.…}"
        report.error(path, f"{found.text}: {message}")
    elif any(map(is_secret_field, found.path)):
        report.error(path, f"{found.text}: headers, signatures and secrets cannot be tags")
