"""Describe a block's class for the editor: its ports, inputs and settings schema."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from inspect import cleandoc
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from sabar.blocks.base import AgentBlock, Block, CalledBlock, ResourceBlock, TriggerBlock
from sabar.blocks.settings import NamesPorts
from sabar.blocks.tools import WrappingTool
from sabar.blocks.triggers.channel import ChannelTrigger
from sabar.contracts.base import Json
from sabar.contracts.blocks import BlockType, PortsWhen, ResourceInput

_KINDS = {TriggerBlock: "trigger", AgentBlock: "agent", CalledBlock: "action"}


@cache
def describe(name: str, block: type[Block]) -> BlockType:
    usual = _ports(block, {})
    varied = (
        PortsWhen(setting=info.alias or key, value=value, ports=_ports(block, {key: value}))
        for key, info in block.model_fields.items()
        for value in _choices(info)
    )
    return BlockType(
        type=name,
        title=title if isinstance(title := _declared(block, "title"), str) else None,
        kind=_kind(block),
        is_resource=issubclass(block, ResourceBlock),
        description=cleandoc(block.__doc__ or ""),
        package=block.__module__.partition(".")[0],
        ports=usual,
        ports_when=tuple(each for each in varied if each.ports != usual),
        inputs={key: ResourceInput(**asdict(taken)) for key, taken in block.inputs.items()},
        settings_schema=_schema(block),
    )


def translations_of(block: type[Block], language: str) -> dict[str, str]:
    """The block's own `translations` into a language, by their English text."""
    languages = _declared(block, "translations")
    texts = languages.get(language) if isinstance(languages, Mapping) else None
    pairs = texts.items() if isinstance(texts, Mapping) else ()
    return {key: text for key, text in pairs if isinstance(key, str) and isinstance(text, str)}


def _declared(block: type[Block], name: str) -> object:
    """Read an optional class variable. `Block` lacks it, so that a setting can have its name."""
    return None if name in block.model_fields else getattr(block, name, None)


def _kind(block: type[Block]) -> str:
    if issubclass(block, ResourceBlock):
        return block.kind
    return next((kind for base, kind in _KINDS.items() if issubclass(block, base)), "flow")


def _choices(info: FieldInfo) -> tuple[Json, ...]:
    if info.annotation is bool:
        return False, True
    return get_args(info.annotation) if get_origin(info.annotation) is Literal else ()


def _ports(block: type[Block], given: dict[str, Json]) -> tuple[str, ...]:
    blank = dict(_blank_settings(block)) | given
    # A plug-in's ports may read a required setting that it has not marked.
    with suppress(AttributeError):
        return block.model_construct(**blank).ports()
    return ()


def _blank_settings(block: type[Block]) -> Iterator[tuple[str, Json]]:
    for key, info in block.model_fields.items():
        if any(isinstance(marker, NamesPorts) for marker in info.metadata):
            yield key, {}
        elif info.is_required() and (choices := _choices(info)):
            yield key, choices[0]


def _schema(block: type[Block]) -> dict[str, Json]:
    schema = block.model_json_schema()
    properties = schema["properties"]
    for key in block.templates():
        properties[block.model_fields[key].alias or key]["x-placeholders"] = True
    if issubclass(block, WrappingTool):
        properties[block.action_setting]["x-editor"] = "action"
    if issubclass(block, ChannelTrigger):
        schema["x-channel"] = True
    return schema
