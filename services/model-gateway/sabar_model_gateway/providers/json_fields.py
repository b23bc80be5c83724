"""Read a provider's JSON leniently: servers send null, or another type, for what they lack."""

from sabar.contracts.base import Json


def text(value: Json) -> str:
    return value if isinstance(value, str) else ""


def count(value: Json) -> int:
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**53 else 0


def mapping(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def mappings(value: Json) -> list[dict[str, Json]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
