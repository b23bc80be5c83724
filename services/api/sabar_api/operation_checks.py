"""Check the operations that a workflow names against their connections' descriptions."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from sabar.blocks.tools import WrappingTool
from sabar.blocks.triggers.poll import PollTrigger
from sabar.contracts.apis import BODY, Operation
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.engine.definition.bound_node import BoundNode
from sabar.engine.definition.source import Path
from sabar.engine.validation import Report
from sabar.engine.validation.references import placed_blocks
from sabar.integrations.openapi.api_call import ApiCall
from sabar.integrations.openapi.api_tool import ApiTool
from sabar.integrations.openapi.arguments import by_argument, mistake_in_names
from sabar.integrations.openapi.requests import served_at
from sabar.runtime.apis.targets import Target
from sabar.runtime.storage.api_descriptions import StoredDescription
from sabar.runtime.storage.workflows import Workflows
from sabar_api.described_apis import DescribedApis

_READ_SECONDS = 15
_MOST_FOR_A_NODE = 5
_WRITE_IN_A_READ = (
    "The operation is a write, and its tool is a read. "
    "If it changes nothing, set `effect` to read on the action too"
)
_WRITE_IN_A_POLL = (
    "The operation is a write, and a poll only reads. If it changes nothing, set `effect` to read"
)


class _Use(NamedTuple):
    path: Path
    block: ApiCall | ApiTool
    if_it_writes: str | None
    """The error, where only a read may stand."""


@dataclass(frozen=True)
class OperationChecks:
    apis: DescribedApis
    workflows: Workflows

    async def check(self, org: str, report: Report, *, may_read: bool) -> None:
        """Add the errors. A description that is not stored yet is read only with `may_read`."""
        uses = list(_uses(report.blocks))
        may_read = may_read and not report.errors
        for name in dict.fromkeys(use.block.connection for use in uses):
            own = [use for use in uses if use.block.connection == name]
            try:
                opened = await (self._read(org, name) if may_read else self._stored(org, name))
                mistakes = [each async for each in self._mistakes(*opened, own)] if opened else []
            except SabarError as error:
                reason = error.failure.message
                report.warn(
                    (*own[0].path, "connection"), f"Its operations were not checked. {reason}"
                )
                continue
            for path, message in mistakes:
                report.error(path, message)
                report.plan = None

    async def broken_workflows(
        self, org: str, connection: str, now_writes: Collection[str]
    ) -> list[str]:
        """Sentences on the published workflows that do not fit the stored description."""
        opened, sentences = await self.apis.open(org, connection), []
        for workflow in await self.workflows.using(org, "connections", connection):
            plan, name = await self.workflows.plan_if_loadable(workflow), workflow["name"]
            blocks = dict(placed_blocks(plan)) if plan else {}
            uses = [use for use in _uses(blocks) if use.block.connection == connection]
            for _, reason in [each async for each in self._mistakes(*opened, uses)][:1]:
                sentences.append(f"The published workflow '{name}' no longer fits. {reason}")
            for operation in [n for n in now_writes if any(_is_called_a_read(n, u) for u in uses)]:
                sentences.append(
                    f"The operation '{operation}' is now a write, but the published workflow "
                    f"'{name}' still runs it as a read. Check its `effect`"
                )
        return sentences

    async def _stored(self, org: str, name: str) -> tuple[Target, StoredDescription] | None:
        target = await self.apis.target(org, name)
        stored = await self.apis.operations.stored(target, fresh=True)
        return (target, stored) if stored else None

    async def _read(self, org: str, name: str) -> tuple[Target, StoredDescription]:
        with suppress(TimeoutError):
            async with asyncio.timeout(_READ_SECONDS):
                return await self.apis.open(org, name)
        raise SabarError("timeout", f"The description of '{name}' is still being read")

    async def _mistakes(
        self, target: Target, stored: StoredDescription, uses: list[_Use]
    ) -> AsyncIterator[tuple[Path, str]]:
        operations = self.apis.operations
        for path, block, if_it_writes in uses:
            named = _named(block)
            found = await operations.named(target, stored, [name for _, name in named])
            for place, name in [each for each in named if each[1] not in found][:_MOST_FOR_A_NODE]:
                yield (*path, *place), await operations.unknown(target, stored, name)
            for place, message in _misfits(block, found, stored.description.operations):
                yield (*path, *place), message
            if isinstance(block, ApiCall) and (operation := found.get(block.operation)):
                if mistake := block.mistake_in(operation):
                    yield (*path, "paginate"), mistake
                elif if_it_writes and not (block.effect or block.is_read(operation)):
                    yield (*path, "operation"), if_it_writes


def _uses(blocks: Mapping[Path, BoundNode]) -> Iterator[_Use]:
    for path, bound in blocks.items():
        if isinstance(bound.block, ApiCall | ApiTool):
            owner = blocks[path[:2]].block
            in_read_tool = isinstance(owner, WrappingTool) and owner.effect == "read"
            yield _Use(path, bound.block, _WRITE_IN_A_READ if in_read_tool else None)
        elif isinstance(bound.block, PollTrigger):
            for at, part in bound.block.parts().items():
                if isinstance(part, ApiCall):
                    yield _Use((*path, *at), part, _WRITE_IN_A_POLL)


def _is_called_a_read(name: str, use: _Use) -> bool:
    block = use.block
    if isinstance(block, ApiCall):
        usual = "read" if block.paginate else "write"
        return block.operation == name and (block.effect or usual) == "read"
    rule = block.tools.get(name)
    return block.offers(name) and ((rule and rule.effect) or block.effect) == "read"


def _named(block: ApiCall | ApiTool) -> list[tuple[Path, str]]:
    if isinstance(block, ApiCall):
        return [(("operation",), block.operation)]
    lists = {"include": block.include or (), "exclude": block.exclude, "tools": block.tools}
    return [((setting,), name) for setting, names in lists.items() for name in names]


def _misfits(
    block: ApiCall | ApiTool, found: dict[str, Operation], total: int
) -> Iterator[tuple[Path, str]]:
    is_call = isinstance(block, ApiCall)
    for name, operation in found.items():
        try:
            if isinstance(block, ApiCall) or block.offers(name):
                served_at(operation)
        except SabarError as error:
            yield ("operation" if is_call else "include",), error.failure.message
        # `arguments` is text while it is one placeholder.
        if isinstance(block, ApiCall) and isinstance(block.arguments, dict):
            mistake = mistake_in_names(operation, by_argument(operation, block.arguments))
            yield from [(("arguments",), mistake)] if mistake else ()
            for field in _missing_fields(operation, block.arguments.get(BODY)):
                yield ("arguments", BODY, field), "is required"
    if isinstance(block, ApiTool) and not block.include:
        mistake = block.too_many(total - len(set(block.exclude)))
        yield from [(("include",), mistake)] if mistake else ()


def _missing_fields(operation: Operation, body: Json) -> list[str]:
    """The required fields that a body lacks, if it is written as a map."""
    required = operation.full_schema["properties"].get(BODY, {}).get("required", ())
    return [name for name in required if name not in body] if isinstance(body, dict) else []
