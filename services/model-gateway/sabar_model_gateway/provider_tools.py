"""Serve the `hosted` queue: a provider's own tool, such as web search, in a call of its own.

Such a tool usually runs within the agent's model call. It comes here when Sabar must allow or
screen each use. Transcriptions always come here.
"""

import asyncio
from contextlib import AbstractContextManager, AsyncExitStack
from functools import partial

from opentelemetry.trace import Tracer

from sabar.blocks.base import Block, Catalog
from sabar.blocks.file_choice import chosen_file
from sabar.blocks.image_generation import ImageGeneration
from sabar.blocks.tools import CalledTool
from sabar.blocks.transcribe import Transcribe
from sabar.contracts.failures import THROTTLED, SabarError
from sabar.contracts.messages import CallFinished, RunAction
from sabar.contracts.subjects import Queue
from sabar.contracts.transcript import ModelReply, ModelRequest, TextPart, UserMessage
from sabar.contracts.values import Output
from sabar.runtime.circuits.gate import Gate
from sabar.runtime.circuits.route import Caller
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.messaging.call_queues import CallQueues
from sabar.runtime.messaging.call_server import CallServer
from sabar.runtime.observability.metrics import count_usage
from sabar.runtime.runs.actions import block_of
from sabar.runtime.runs.files import FileAccess
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.connections import Connections
from sabar_model_gateway.audio_files import as_audio
from sabar_model_gateway.call_memories import CallMemories
from sabar_model_gateway.images import Images
from sabar_model_gateway.meter import Bill, InterruptedCall, Meter, failed
from sabar_model_gateway.prices import Prices
from sabar_model_gateway.providers import Providers
from sabar_model_gateway.providers.audio_api import Audio
from sabar_model_gateway.stored_files import as_bytes

_INSTRUCTIONS = {
    "web_search": "Search the web for the user's query. Report and cite what the sources say.",
    "image_generation": "Generate one image, exactly as the user describes it.",
}


async def _discard_text(_: str) -> None:
    """Stream nothing: the text is a tool's result, and no part of the agent's answer."""


def _model_of(command: RunAction, block: Block) -> tuple[str, str] | None:
    """Name the connection and the model that serve a call."""
    if isinstance(block, Transcribe | ImageGeneration) and block.connection:
        return block.connection, block.model or ""
    choice = command.action.model
    return (choice.connection, choice.model) if choice else None


class ProviderTools(CallServer[RunAction]):
    def __init__(
        self,
        calls: CallQueues,
        tracer: Tracer,
        catalog: Catalog,
        connections: Connections,
        providers: Providers,
        prices: Prices,
        meter: Meter,
        images: Images,
        files: FileAccess,
        blobs: Blobs,
        memories: CallMemories,
        gate: Gate,
    ) -> None:
        super().__init__(calls, tracer, Queue.HOSTED, RunAction)
        self._catalog = catalog
        self._connections = connections
        self._images = images
        self._files = files
        self._blobs = blobs
        self._memories = memories
        self._providers = providers
        self._prices = prices
        self._meter = meter
        self._gate = gate

    def describe(self, command: RunAction) -> tuple[str, dict[str, str]]:
        tool = {"gen_ai.tool.name": command.node, "sabar.block": command.action.type}
        return f"execute_tool {command.node}", {"gen_ai.operation.name": "execute_tool"} | tool

    def holding(self, command: RunAction) -> AbstractContextManager[None]:
        return self._memories.holding(command.org)

    async def perform(self, command: RunAction) -> CallFinished:
        try:
            block = block_of(command.action, self._catalog, CalledTool, Transcribe)
            if (choice := _model_of(command, block)) is None:
                return await self._in_time(command, block)
            connection, model = choice
            caller = Caller.of(command, model=model)
            async with self._gate.watching(command.org, connection, caller):
                return await self._in_time(command, block)
        except SabarError as error:
            return failed(command, error)

    async def _in_time(self, command: RunAction, block: Block) -> CallFinished:
        try:
            async with self._memories.timeout(command.timeout):
                if isinstance(block, Transcribe):
                    return await self._transcribe(command, block)
                assert isinstance(block, CalledTool)
                if isinstance(block, ImageGeneration) and block.connection:
                    return await self._draw(command, block, block.connection)
                return await self._ask_model(command, block)
        except TimeoutError:
            message = f"The provider did not finish within the timeout of {command.timeout:g} s"
            raise InterruptedCall(SabarError("timeout", message, retryable=True)) from None

    async def _draw(self, command: RunAction, block: ImageGeneration, name: str) -> CallFinished:
        credentials, notes = await self._connections.for_models(command.org, name)
        await self._prices.prepare(credentials)
        body = block.options() | {"prompt": command.action.arguments["prompt"]}
        bill = Bill(command.org, command.payers, notes, block.model or "", body)
        async with AsyncExitStack() as stack:
            await self._admit(stack, bill)
            image, bill.usage = await self._providers.draw(credentials, body)
        file = await self._images.save(command, *image)
        cost = await self._prices.cost(notes, bill.model, bill.usage)
        usage = bill.usage.model_copy(update={"cost": cost})
        count_usage(command.org, command.payers, bill.model, usage)
        return command.finished(output=Output(files=(file,)), usage=usage)

    async def _transcribe(self, command: RunAction, block: Transcribe) -> CallFinished:
        files, is_set = self._files.for_call(command), "file" in block.model_fields_set
        # In a conversation, the files of earlier turns are at hand too.
        given = block.file if is_set else [each.model_dump() for each in command.about.attachments]
        file = await chosen_file(files, given, is_set=is_set)
        await files.check_held(file.file)
        stored = await retry_on_outage(partial(self._blobs.open, command.org, file.file, "file"))
        audio = as_audio(file.name, await retry_on_outage(partial(as_bytes, stored)))
        credentials, notes = await self._connections.for_models(command.org, block.connection)
        await self._prices.prepare(credentials)
        bill = Bill(command.org, command.payers, notes, block.model, block.hint)
        bill.audio, bill.audio_bytes = Audio(), len(audio.content)
        async with AsyncExitStack() as stack:
            await self._admit(stack, bill)
            heard = await self._providers.transcribe(credentials, block, audio)
            bill.usage, bill.audio, bill.received = heard.usage, heard.audio, heard.text
            bill.stated_cost = heard.stated_cost
        cost = await self._prices.of_audio(
            notes, block.model, heard.usage, heard.audio, heard.stated_cost
        )
        usage = heard.usage.model_copy(update={"cost": cost})
        count_usage(command.org, command.payers, block.model, usage)
        parsed = {"text": heard.text, "name": file.name, "seconds": heard.audio.seconds}
        return command.finished(output=Output(raw=heard.text, parsed=parsed), usage=usage)

    async def _ask_model(self, command: RunAction, block: CalledTool) -> CallFinished:
        tool, choice = block.hosted(), command.action.model
        if tool is None or choice is None or tool.kind not in _INSTRUCTIONS:
            raise SabarError("invalid_tool", f"No model provider serves '{command.node}' here")
        [asked] = command.action.arguments.values()
        most = 1 if tool.kind == "image_generation" else None
        request = ModelRequest(
            choice=choice,
            instructions=_INSTRUCTIONS[tool.kind],
            messages=(UserMessage(parts=(TextPart(text=asked),)),),
            hosted=(tool.model_copy(update={"name": command.node, "max_calls": most}),),
            must_call=True,
        )
        credentials, notes = await self._connections.for_models(command.org, choice.connection)
        await self._prices.prepare(credentials)
        save = partial(self._images.save, command)
        bill = Bill(command.org, command.payers, notes, choice.model, request)
        async with AsyncExitStack() as stack:
            await self._admit(stack, bill)
            reply = await self._providers.complete(request, credentials, _discard_text, save)
            bill.note(reply)
        # Providers charge for their tools apart from tokens, and few say how much.
        usage = reply.usage.model_copy(update={"cost": reply.stated_cost})
        count_usage(command.org, command.payers, bill.model, usage)
        if problem := _problem(reply):
            return command.finished(failure=SabarError("tool_error", problem).failure, usage=usage)
        return command.finished(output=_result(reply), usage=usage)

    async def _admit(self, stack: AsyncExitStack, bill: Bill) -> None:
        """Wait here for the connection's limits, or the model would get the refusal as a result."""
        while True:
            try:
                return await stack.enter_async_context(self._meter.admitted(bill))
            except SabarError as error:
                if error.failure.code != THROTTLED:
                    raise
                await asyncio.sleep(error.failure.retry_after or 1)


def _problem(reply: ModelReply) -> str | None:
    errors = [(call.output.parsed or {}).get("error") for call in reply.hosted_calls]
    if not all(errors):
        return None
    reason = errors[-1] if errors else reply.message.text or "it did not use the tool"
    return f"The provider gave no result: {reason}"


def _result(reply: ModelReply) -> Output:
    if files := tuple(file for call in reply.hosted_calls for file in call.output.files):
        return Output(files=files)
    sources = [f"- {each.title}: {each.url}" for each in reply.citations]
    text = "\n".join((reply.message.text, *(["", "Sources:"] if sources else ()), *sources))
    return Output(raw=text, citations=reply.citations)
