"""The `tags` setting, which every trigger takes unless it has one of its own by that name.

It is no field of the trigger's class, so it changes nothing that a plug-in reads or dumps.
"""

import re
from functools import cache
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, WithJsonSchema

from sabar.contracts.base import Json, UserInput
from sabar.contracts.values import as_text

MAX_TAGS = 10
MAX_TAG_CHARS = 200

_NAME = re.compile(r"\w[\w-]{0,39}")


def _is_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(
            "a tag's name holds only letters, digits, hyphens and underscores: at most 40"
        )
    return name


def _as_text(value: Json) -> Json:
    return as_text(value) if isinstance(value, int | float) else value


def _are_distinct(tags: dict[str, str]) -> dict[str, str]:
    if len({name.casefold() for name in tags}) < len(tags):
        raise ValueError("two tags have the same name, as a search ignores case")
    return tags


_Template = Annotated[str, Field(min_length=1, max_length=500), BeforeValidator(_as_text)]
_READ = ["input.", "input", "event.query.", "event.user.id", "event.user.email"]
_FORM = {
    "type": "object",
    "additionalProperties": {"type": "string", "x-placeholders": True, "x-suggests": _READ},
    "maxProperties": MAX_TAGS,
}


class TagSetting(UserInput):
    tags: Annotated[
        dict[Annotated[str, AfterValidator(_is_name)], _Template],
        Field(max_length=MAX_TAGS),
        AfterValidator(_are_distinct),
        WithJsonSchema(_FORM),
    ] = Field(default_factory=dict)
    """Names and values to find its runs by, such as `customer` with `{input.customer_id}`."""


def takes_tags(trigger: type[BaseModel]) -> bool:
    """False for a trigger that gives the key `tags` its own meaning."""
    return trigger.model_config.get("extra") != "allow" and "tags" not in _keys_of(trigger)


@cache
def _keys_of(trigger: type[BaseModel]) -> set[object]:
    keys: set[object] = set(trigger.model_fields)
    for info in trigger.model_fields.values():
        alias = info.validation_alias
        for choice in getattr(alias, "choices", [alias]):
            keys.add(getattr(choice, "path", [choice])[0])
    return keys
