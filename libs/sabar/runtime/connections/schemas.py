"""Describe connection kinds for forms, command-line options and the reference."""

from functools import cache
from inspect import cleandoc

from sabar.contracts.alerts import WEBHOOK_PROVIDERS
from sabar.contracts.base import Json
from sabar.contracts.connections import ConnectionType
from sabar.runtime.connections.kinds import installed_kinds
from sabar.sdk import ConnectionKind, ModelKind

_FIRST = ("base_url", "secret")
_CARRIES_ALERTS = dict.fromkeys(WEBHOOK_PROVIDERS, "post") | {"smtp": "mail"}


def describe_kinds() -> list[ConnectionType]:
    """The installed kinds, in English and in the order of a menu."""
    return [describe_kind(provider) for provider in installed_kinds()]


def may_use_oauth(provider: str) -> bool:
    return installed_kinds()[provider].oauth is not ConnectionKind.oauth


@cache
def describe_kind(provider: str) -> ConnectionType:
    kind = installed_kinds()[provider]
    schema = kind.model_json_schema()
    properties = {name: _flat(each) for name, each in schema.get("properties", {}).items()}
    order = sorted(properties, key=lambda n: (n not in _FIRST, "x-advanced" in properties[n]))
    schema |= {
        "title": kind.title,
        "description": cleandoc(kind.__doc__ or ""),
        "properties": {name: properties[name] for name in order},
        "x-models": issubclass(kind, ModelKind),
        "x-testable": kind.has_test(),
    }
    if provider in _CARRIES_ALERTS:
        schema["x-alerts"] = _CARRIES_ALERTS[provider]
    return ConnectionType(provider=provider, title=kind.title, fields_schema=schema)


def _flat(field: dict[str, Json]) -> dict[str, Json]:
    """An optional field as its own type, since `required` already tells the two apart."""
    options = [each for each in field.get("anyOf", ()) if each != {"type": "null"}]
    if len(options) == 1:
        field = options[0] | {key: value for key, value in field.items() if key != "anyOf"}
    return {key: value for key, value in field.items() if (key, value) != ("default", None)}
