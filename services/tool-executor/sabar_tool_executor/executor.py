"""Run an action block or a tool."""

import asyncio
from contextlib import AbstractContextManager, closing, suppress
from functools import partial

import structlog
from opentelemetry.trace import Tracer

from sabar.blocks.base import ActionBlock, ActionContext, Block, Catalog
from sabar.blocks.tools import ServedTool
from sabar.contracts.failures import (
    CONSENT_EXPIRED,
    CONSENT_REFUSED,
    IS_A_WRITE,
    RECONNECT_NEEDED,
    THROTTLED,
    Failure,
    Interrupted,
    SabarError,
    TooNew,
)
from sabar.contracts.messages import Action, CallFinished, RunAction
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output, check_value
from sabar.engine.agent.tool_outputs import shortened
from sabar.runtime.circuits.gate import Gate
from sabar.runtime.circuits.requests import noting
from sabar.runtime.circuits.route import Caller
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.connections.throttle import is_limited
from sabar.runtime.hosting.call_memory import serving_with
from sabar.runtime.hosting.heavy_work import computed
from sabar.runtime.hosting.outages import is_outage, retry_on_outage
from sabar.runtime.messaging.call_queues import CallQueues
from sabar.runtime.messaging.call_server import CallServer
from sabar.runtime.runs.actions import block_of
from sabar.runtime.security.secrets import Credentials
from sabar_tool_executor.action_context import ActionContexts
from sabar_tool_executor.claims import Claims, may_have_written, outcome_unknown
from sabar_tool_executor.outages import WatchedCall
from sabar_tool_executor.personal_consent import missing_grant, stand_in_tool
from sabar_tool_executor.sent_files import memory_for_files
from sabar_tool_executor.traffic import CallTraffic

log = structlog.get_logger()

_FILES_SECONDS = 60
"""The sandbox times the code itself. This much more is for reading and storing its files."""
_OWN_BLOCKS = "sabar.", "sabar_tool_executor."


async def _refused(failure: Failure, command: RunAction) -> CallFinished:
    return command.finished(failure=failure)


async def _run_block(block: ActionBlock, action: Action, context: ActionContext) -> Output:
    if action.may_only_read and not (action.writes or await block.only_reads(context)):
        raise SabarError(IS_A_WRITE, "This call is a write")
    return await block.run(context)


class Executor(CallServer[RunAction]):
    def __init__(
        self,
        calls: CallQueues,
        tracer: Tracer,
        queue: Queue,
        catalog: Catalog,
        contexts: ActionContexts,
        claims: Claims,
        stopping: asyncio.Event,
        slots: int | None,
        gate: Gate,
    ) -> None:
        super().__init__(calls, tracer, queue, RunAction, slots)
        self._catalog = catalog
        self._contexts = contexts
        self._claims = claims
        self._gate = gate
        self._stopping = stopping
        self._extra_seconds = _FILES_SECONDS if queue is Queue.SANDBOX else 0

    def describe(self, command: RunAction) -> tuple[str, dict[str, str]]:
        return f"execute_tool {command.node}", {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": command.node,
            "sabar.block": command.action.type,
        }

    def writes(self, command: RunAction) -> bool:
        return command.action.writes

    def holding(self, command: RunAction) -> AbstractContextManager[None]:
        return serving_with(self._contexts.lanes.of(command.org, writes=command.action.writes))

    async def perform(self, command: RunAction) -> CallFinished:
        if not command.action.writes:
            with closing(self._traffic(command)) as traffic:
                return await self._run(command, traffic, self._watch(command, traffic))
        # `TooNew` must come before the claim. Any other failure comes again, and is the result.
        connections: list[Credentials] = []
        memory = 0
        try:
            block = self._block(command)
            connections = list((await self._contexts.credentials(command, block)).values())
            memory = memory_for_files(block, command.action, self._contexts.limits)
            if await self._only_reads(command, block):
                action = command.action.model_copy(update={"writes": False, "may_only_read": False})
                result = await self.perform(command.model_copy(update={"action": action}))
                return result.model_copy(update={"only_read": True})
        except SabarError as error:
            if error.failure.code == "invalid_setting":
                # Raises `TooNew` if a later release added the setting's value.
                await self.calls.check_definition(command)
        return await self._write(command, connections, memory)

    async def _only_reads(self, command: RunAction, block: Block) -> bool:
        """Ask a block whose effect is known only once it has read its connection."""
        if not (command.action.may_only_read and isinstance(block, ActionBlock)):
            return False
        context = await self._contexts.open(command, block)
        with suppress(TimeoutError):
            async with asyncio.timeout(command.timeout):
                return await block.only_reads(context)
        return False

    async def _write(
        self, command: RunAction, found: list[Credentials], memory: int
    ) -> CallFinished:
        """Wait for memory and limits before the claim, where a crash leaves no doubt."""
        connections = [each.connection for each in found]
        with closing(self._traffic(command)) as traffic:
            watch = self._watch(command, traffic)
            try:
                await watch.enter(found)
                if memory:
                    await traffic.memory.reserve(memory)
                await traffic.reserve(connections)
                may_have_waited = memory or watch.was_tested or any(map(is_limited, connections))
                # A stopping worker would go on starting those that wait, and cut off the last.
                is_too_late = memory and self._stopping.is_set()
                if is_too_late or (may_have_waited and await self.calls.is_closed(command)):
                    # If its run has ended and is retried, the write is still to be made.
                    raise SabarError(THROTTLED, "The connection's limit held this call back")
            except SabarError as error:
                await watch.not_tried()
                # Through the claim, as an earlier delivery may have done the write.
                return await self._claims.once(command, partial(_refused, error.failure))
            return await self._claims.once(command, partial(self._run_claimed, traffic, watch))

    def _traffic(self, command: RunAction) -> CallTraffic:
        # A request that belongs to no run has nowhere else to wait.
        return CallTraffic(self._contexts.throttle, command.org, may_postpone=bool(command.run))

    def _watch(self, command: RunAction, traffic: CallTraffic) -> WatchedCall:
        action, contexts = command.action, self._contexts
        once = action.writes and not action.idempotent
        caller = Caller.of(command, tool=action.offer or action.type, once=once)
        network_of = partial(ConnectionNetwork, contexts.egress, contexts.limits)
        return WatchedCall(self._gate, command.org, caller, traffic.requests, network_of)

    def _block(self, command: RunAction) -> Block:
        return block_of(command.action, self._catalog, ActionBlock, ServedTool)

    async def _run_claimed(
        self, traffic: CallTraffic, watch: WatchedCall, command: RunAction
    ) -> CallFinished:
        # After the claim, so that no write begins once a pause has been answered.
        if held := await self.calls.hold_if_paused(command):
            await watch.not_tried()
            return held
        try:
            return await self._run(command, traffic, watch)
        except TooNew as error:  # Its connection was replaced just now. Nothing was sent.
            return command.finished(failure=error.failure)

    async def _run(
        self, command: RunAction, traffic: CallTraffic, watch: WatchedCall
    ) -> CallFinished:
        try:
            with noting(traffic.requests):
                result = shortened(command, await self._outcome(command, traffic, watch))
        except SabarError as error:
            is_in_doubt = isinstance(error, Interrupted) or traffic.is_half_done(error)
            is_in_doubt = is_in_doubt and command.action.writes
            may_have_left = is_in_doubt or self._may_have_left(command, traffic)
            failure = await watch.failed(error, may_have_left=may_have_left)
            result = command.finished(failure=failure)
            if is_in_doubt and not command.action.idempotent:
                return outcome_unknown(command, error.failure.message)
            if error.failure.code == RECONNECT_NEEDED:
                result = await retry_on_outage(partial(self._ask_speaker, command, error.failure))
            return may_have_written(result) if is_in_doubt else result
        await watch.succeeded()
        return result

    def _may_have_left(self, command: RunAction, traffic: CallTraffic) -> bool:
        """Sabar's blocks say `unreachable` only if nothing took effect. A plug-in's may not."""
        if not traffic.may_have_acted:
            return False
        return not self._catalog[command.action.type].__module__.startswith(_OWN_BLOCKS)

    async def _ask_speaker(self, command: RunAction, failure: Failure) -> CallFinished:
        """If the grant that is missing is the speaker's own, it is they who must see to it."""
        try:
            found = await self._contexts.credentials(command, self._block(command))
            if key := missing_grant(found.values(), failure):
                failure = await self._contexts.consent.ask(command, key)
        except SabarError as error:
            failure = error.failure
        if command.action.lists and failure.code in (CONSENT_REFUSED, CONSENT_EXPIRED):
            return command.finished(offers=(stand_in_tool(failure),))
        return command.finished(failure=failure)

    async def _outcome(
        self, command: RunAction, traffic: CallTraffic, watch: WatchedCall
    ) -> CallFinished:
        limits, action, block = self._contexts.limits, command.action, self._block(command)
        context = await self._contexts.open(command, block, traffic)
        # A request that belongs to no run is a person's, who is to hear from the service itself.
        if command.run and not action.writes:
            await watch.enter(context.connections.values())
        try:
            async with traffic.timeout(command.timeout + self._extra_seconds):
                if not (action.writes or action.lists):
                    # Before the block reads its deadline, which the wait moves.
                    await traffic.reserve(each.connection for each in context.connections.values())
                if isinstance(block, ActionBlock):
                    output = await _run_block(block, action, context)
                elif isinstance(block, ServedTool) and action.lists:
                    offers = await block.list_offers(context)
                    return command.finished(offers=context.scrub_offers(offers))
                else:
                    assert isinstance(block, ServedTool)
                    output = await block.call(context, action.offer, action.arguments)
            output = await computed(command.org, partial(context.scrub_output, output))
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
        await computed(command.org, partial(check_value, output.parsed, limits, "The result"))
        return command.finished(output=output, usage=context.search.usage)
