"""How a trigger's base class shapes the form of its subclasses."""

from pydantic import ConfigDict

from sabar.contracts.base import Json


def trigger_form(kind: str, *, last: tuple[str, ...]) -> ConfigDict:
    """Name the kind of trigger in the schema, and put the base's settings after the subclass's."""

    def adjust(schema: dict[str, Json]) -> None:
        schema["x-trigger"] = kind
        for name in last:
            schema["properties"][name] = schema["properties"].pop(name)

    return ConfigDict(json_schema_extra=adjust)
