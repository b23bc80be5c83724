"""Running an action block or a tool."""

import asyncio

import structlog

from sabar.blocks.base import ActionBlock
from sabar.blocks.tools import ServedTool
from sabar.contracts.failures import Interrupted, SabarError
from sabar.contracts.messages import CallFinished, RunAction
from sabar.contracts.subjects import Queue
from sabar.contracts.values import check_value
from sabar.runtime.hosting.outages import is_outage
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.call_server import CallServer
from sabar.runtime.runs.actions import block_of
from sabar.runtime.sandbox.runner import Runner
from sabar_tool_executor.action_context import CallActionContext
from sabar_tool_executor.claims import Claims, outcome_unknown

log = structlog.get_logger()

_FILES_SECONDS = 60
"""The sandbox times the code itself. This much more is for reading and storing its files."""


class Executor(CallServer[RunAction]):
    def __init__(self, platform: Platform, queue: Queue, runner: Runner | None = None) -> None:
        slots = platform.settings.sandbox_slots if runner else None
        super().__init__(
            platform, platform.telemetry.tracer("tool-executor"), queue, RunAction, slots
        )
        self._runner = runner
        self._claims = Claims(platform.database, platform.blobs, platform.settings.lease_seconds)

    def describe(self, command: RunAction) -> tuple[str, dict[str, str]]:
        return f"execute_tool {command.node}", {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": command.node,
            "sabar.block": command.action.type,
        }

    def writes(self, command: RunAction) -> bool:
        return command.action.writes

    async def perform(self, command: RunAction) -> CallFinished:
        if command.action.writes:
            return await self._claims.once(command, self._run)
        return await self._run(command)

    async def _run(self, command: RunAction) -> CallFinished:
        try:
            return await self._outcome(command)
        except Interrupted as error:
            if command.action.writes and not command.action.idempotent:
                return outcome_unknown(command, error.failure.message)
            return command.finished(failure=error.failure)
        except SabarError as error:
            return command.finished(failure=error.failure)

    async def _outcome(self, command: RunAction) -> CallFinished:
        limits, action = self.platform.settings, command.action
        block = block_of(action, self.platform.catalog, ActionBlock, ServedTool)
        world = await CallActionContext.open(self.platform, command, block, self._runner)
        try:
            async with asyncio.timeout(command.timeout + (_FILES_SECONDS if self._runner else 0)):
                if isinstance(block, ActionBlock):
                    output = await block.run(world)
                elif isinstance(block, ServedTool) and action.lists:
                    return command.finished(offers=tuple(await block.list_offers(world)))
                else:
                    assert isinstance(block, ServedTool)
                    output = await block.call(world, action.offer, action.arguments)
        except TimeoutError:
            message = f"No answer came within the timeout of {command.timeout:g} s"
            raise Interrupted("timeout", message, retryable=True) from None
        except SabarError:
            raise
        except Exception as error:
            log.exception("a block failed", block=command.action.type)
            message = f"The block '{command.action.type}' failed ({type(error).__name__})"
            raise Interrupted("block_error", message, retryable=is_outage(error)) from None
        if len(output.raw) > limits.max_value_bytes:
            raise limits.exceeded("max_value_bytes", "The result")
        check_value(output.parsed, limits, "The result")
        return command.finished(output=output, usage=world.search.usage)
