"""Warn of YAML that is not read as it looks, in the settings where that matters."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy

from pydantic import ValidationError

from sabar.blocks.base import Catalog
from sabar.blocks.tools import WrappingTool
from sabar.contracts.base import Json
from sabar.contracts.workflow import Node
from sabar.engine.definition.source import Path
from sabar.engine.definition.yaml_pitfalls import Pitfall
from sabar.engine.expressions.placeholders import MISSING, dig, has_placeholder
from sabar.engine.validation.report import Report

_PROBE = "sabar-probe-"
_ANY_TEXT = ("label", "description")


def check_yaml_pitfalls(report: Report, catalog: Catalog) -> None:
    by_block: defaultdict[Path, list[Pitfall]] = defaultdict(list)
    for pitfall in report.source.pitfalls:
        by_block[_block_at(pitfall.path, report.source.data, catalog)].append(pitfall)
    for path, pitfalls in by_block.items():
        for pitfall in _relevant(pitfalls, path, dig(report.source.data, path), catalog):
            report.warn(pitfall.path, pitfall.message, pitfall.line)


def _block_at(path: Path, data: Json, catalog: Catalog) -> Path:
    """The node that holds a value, or the block inside a tool's node."""
    if path[:1] != ("nodes",) or len(path) < 3:
        return ()
    block = catalog.get(_type_of(dig(data, path[:2])))
    wraps = block and issubclass(block, WrappingTool) and path[2] == block.action_setting
    return path[:3] if wraps and len(path) > 3 else path[:2]


def _type_of(node: Json) -> str:
    return str(dig(node, ("type",))).strip().lower()


def _relevant(
    pitfalls: list[Pitfall], path: Path, node: Json, catalog: Catalog
) -> Iterator[Pitfall]:
    block = catalog.get(_type_of(node)) if path else None
    refused = _refusing_text(node, [each.path[len(path) :] for each in pitfalls], catalog)
    for index, pitfall in enumerate(pitfalls):
        setting = next(iter(pitfall.path[len(path) :]), "")
        is_free = setting in _ANY_TEXT or (block is not None and setting in block.templates())
        if pitfall.text is None or (
            index not in refused and (is_free or not pitfall.only_in_free_text)
        ):
            yield pitfall


def _refusing_text(node: Json, places: list[Path], catalog: Catalog) -> set[int]:
    """The places that take no free text, such as `temperature`, where quotes would not help.

    They are found by trying, since a block's validators may reshape its settings in any way.
    """
    if not isinstance(node, dict) or _type_of(node) not in catalog:
        return set()
    block, probed = catalog[_type_of(node)], deepcopy(node)
    for index, place in enumerate(places):
        holder = dig(probed, place[:-1])
        if place and not isinstance(old := dig(holder, place[-1:]), dict) and old is not MISSING:
            holder[int(place[-1]) if isinstance(holder, list) else place[-1]] = f"{_PROBE}{index}"
    common = {key: probed.pop(key) for key in Node.model_fields if key in probed}
    refused: set[int] = set()
    for model, settings in ((Node, common), (block, probed)):
        try:
            # A plug-in's validator may not expect text.
            with suppress(TypeError, LookupError):
                model.model_validate(settings, context=has_placeholder)
        except ValidationError as error:
            inputs = (str(problem["input"]) for problem in error.errors())
            refused |= {int(each.removeprefix(_PROBE)) for each in inputs if _is_probe(each)}
    return refused


def _is_probe(text: str) -> bool:
    return text.startswith(_PROBE) and text.removeprefix(_PROBE).isdecimal()
