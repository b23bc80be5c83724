"""Apply a plug-in's own translations to its block's title, labels and help."""

from collections.abc import Mapping

from sabar.contracts.base import Json
from sabar.contracts.blocks import BlockType

_VALUES = ("const", "default", "enum", "examples")
"""The keywords that hold a setting's values, which are never translated."""


def translated_block(described: BlockType, translations: Mapping[str, str]) -> BlockType:
    if not translations:
        return described
    texts = {_key(english): text for english, text in translations.items()}
    words = {
        "title": texts.get(_key(described.title or described.type), described.title),
        "description": texts.get(_key(described.description), described.description),
        "settings_schema": _schema(described.settings_schema, texts),
    }
    return described.model_copy(update=words)


def _key(english: str) -> str:
    """Match a text as the editor shows it: `max_items` and "Max Items" are both "Max items"."""
    return " ".join(english.replace("_", " ").lower().split())


def _schema(schema: Json, texts: Mapping[str, str]) -> Json:
    if isinstance(schema, list):
        return [_schema(each, texts) for each in schema]
    if not isinstance(schema, dict):
        return schema
    found = dict(schema)
    for keyword, value in schema.items():
        if keyword == "properties":
            found[keyword] = {name: _setting(name, each, texts) for name, each in value.items()}
        elif keyword == "description" and isinstance(value, str):
            found[keyword] = texts.get(_key(value), value)
        elif keyword not in _VALUES:
            found[keyword] = _schema(value, texts)
    choices = (each for each in schema.get("enum", ()) if isinstance(each, str))
    if labels := {each: texts[_key(each)] for each in choices if _key(each) in texts}:
        found["x-labels"] = labels
    return found


def _setting(name: str, schema: Json, texts: Mapping[str, str]) -> Json:
    label = isinstance(schema, dict) and texts.get(_key(schema.get("title", name)))
    return _schema(schema, texts) | {"x-label": label} if label else _schema(schema, texts)
