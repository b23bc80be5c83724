"""Run an action block or a tool."""

import asyncio

import structlog
from opentelemetry.trace import Tracer

from sabar.blocks.base import ActionBlock, Block, Catalog
from sabar.blocks.tools import ServedTool
from sabar.contracts.failures import Interrupted, SabarError, TooNew
from sabar.contracts.messages import CallFinished, RunAction
from sabar.contracts.subjects import Queue
from sabar.contracts.values import check_value
from sabar.runtime.hosting.outages import is_outage
from sabar.runtime.messaging.call_queues import CallQueues
from sabar.runtime.messaging.call_server import CallServer
from sabar.runtime.runs.actions import block_of
from sabar_tool_executor.action_context import ActionContexts
from sabar_tool_executor.claims import Claims, outcome_unknown

log = structlog.get_logger()

_FILES_SECONDS = 60
"""The sandbox times the code itself. This much more is for reading and storing its files."""


class Executor(CallServer[RunAction]):
    def __init__(
        self,
        calls: CallQueues,
        tracer: Tracer,
        queue: Queue,
        catalog: Catalog,
        contexts: ActionContexts,
        claims: Claims,
        slots: int | None = None,
    ) -> None:
        super().__init__(calls, tracer, queue, RunAction, slots)
        self._catalog = catalog
        self._contexts = contexts
        self._claims = claims
        self._extra_seconds = _FILES_SECONDS if queue is Queue.SANDBOX else 0

    def describe(self, command: RunAction) -> tuple[str, dict[str, str]]:
        return f"execute_tool {command.node}", {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": command.node,
            "sabar.block": command.action.type,
        }

    def writes(self, command: RunAction) -> bool:
        return command.action.writes

    async def perform(self, command: RunAction) -> CallFinished:
        if not command.action.writes:
            return await self._run(command)
        # `TooNew` must come before the claim. Any other failure comes again, and is the result.
        try:
            await self._contexts.credentials(command.org, self._block(command))
        except SabarError as error:
            if error.failure.code == "invalid_setting":
                # Raises `TooNew` if a later release added the setting's value.
                await self.calls.check_definition(command)
        return await self._claims.once(command, self._run_claimed)

    def _block(self, command: RunAction) -> Block:
        return block_of(command.action, self._catalog, ActionBlock, ServedTool)

    async def _run_claimed(self, command: RunAction) -> CallFinished:
        try:
            return await self._run(command)
        except TooNew as error:  # Its connection was replaced just now. Nothing was sent.
            return command.finished(failure=error.failure)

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
        limits, action, block = self._contexts.limits, command.action, self._block(command)
        context = await self._contexts.open(command, block)
        try:
            async with asyncio.timeout(command.timeout + self._extra_seconds):
                if isinstance(block, ActionBlock):
                    output = await block.run(context)
                elif isinstance(block, ServedTool) and action.lists:
                    offers = await block.list_offers(context)
                    return command.finished(offers=context.scrub_offers(offers))
                else:
                    assert isinstance(block, ServedTool)
                    output = await block.call(context, action.offer, action.arguments)
            output = context.scrub_output(output)
        except TimeoutError:
            message = f"No answer came within the timeout of {command.timeout:g} s"
            raise Interrupted("timeout", message, retryable=True) from None
        except SabarError as error:
            raise context.scrubber.scrub_error(error) from None
        except Exception as error:
            if isinstance(error, TooNew) and not action.writes:
                raise
            traceback = context.scrub_traceback(error)
            log.error("a block failed", block=command.action.type, exception=traceback)
            message = f"The block '{command.action.type}' failed ({type(error).__name__})"
            raise Interrupted("block_error", message, retryable=is_outage(error)) from None
        if len(output.raw) > limits.max_value_bytes:
            raise limits.exceeded("max_value_bytes", "The result")
        check_value(output.parsed, limits, "The result")
        return command.finished(output=output, usage=context.search.usage)
