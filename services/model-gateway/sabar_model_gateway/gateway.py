"""Serve the `models` queue. A failure goes back to the run, whose timer decides on another try."""

from contextlib import AbstractContextManager
from functools import partial

import structlog
from opentelemetry.trace import SpanKind, Tracer

from sabar.contracts.failures import SabarError
from sabar.contracts.messages import CallFinished, CallModel, CheckCall
from sabar.contracts.subjects import Queue
from sabar.contracts.transcript import ModelReply, ModelRequest
from sabar.runtime.circuits.gate import Gate
from sabar.runtime.circuits.route import Caller
from sabar.runtime.hosting.memory_budget import MemoryLane
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.call_queues import CallQueues
from sabar.runtime.messaging.call_server import CallServer
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.model_notes import ModelNotes
from sabar_model_gateway.call_memories import CallMemories
from sabar_model_gateway.capabilities import CapabilityWatch
from sabar_model_gateway.connection_slots import ConnectionSlots
from sabar_model_gateway.documents import Documents
from sabar_model_gateway.images import Images
from sabar_model_gateway.meter import failed
from sabar_model_gateway.metered_calls import MeteredCalls
from sabar_model_gateway.providers import Providers
from sabar_model_gateway.streaming import TextStream
from sabar_model_gateway.whole_requests import WholeRequests

log = structlog.get_logger()


class Gateway(CallServer[CallModel]):
    span_kind = SpanKind.CLIENT

    def __init__(
        self,
        calls: CallQueues,
        tracer: Tracer,
        bus: Bus,
        memories: CallMemories,
        providers: Providers,
        metered: MeteredCalls,
        capabilities: CapabilityWatch,
        images: Images,
        documents: Documents,
        slots: ConnectionSlots,
        requests: WholeRequests,
        memory: MemoryLane,
        gate: Gate,
    ) -> None:
        super().__init__(calls, tracer, Queue.MODELS, CallModel)
        self._bus = bus
        self._memories = memories
        self._providers = providers
        self._metered = metered
        self._capabilities = capabilities
        self._images = images
        self._documents = documents
        self._slots = slots
        self._requests = requests
        self._memory = memory
        self._gate = gate

    def describe(self, command: CallModel) -> tuple[str, dict[str, str]]:
        model = command.request.choice.model
        return f"chat {model}", {"gen_ai.operation.name": "chat", "gen_ai.request.model": model}

    async def perform(self, command: CallModel) -> CallFinished | None:
        if (about := command.abridgement) is None:
            return await self._answer(command)
        # Its small message does not show what it takes: the transcript, and the body that is sent.
        async with self._memory.hold(command.org, 2 * about.size):
            if (request := await self._requests.restored(command, about)) is None:
                await self._ask_for_whole(command)
                return None
            result = await self._answer(command.model_copy(update={"request": request}))
        if result.reply and not result.reply.message.tool_calls:
            self._requests.forget(command, about)
        return result

    async def _ask_for_whole(self, command: CallModel) -> None:
        """Have the run send the call again, unabridged, if it still wants it."""
        if await self.calls.is_closed(command):
            return
        log.warning("a model call could not be restored from its log", node=command.node)
        id_ = f"{command.run}/{command.call}/{command.attempt}/whole"
        signal = CheckCall(org=command.org, run=command.run, id=id_, call=command.call)
        await self._bus.send(Queue.RESULTS, signal, id_)

    async def _answer(self, command: CallModel) -> CallFinished:
        org, choice = command.org, command.request.choice
        caller = Caller.of(command, model=choice.model)
        try:
            call = partial(self._call_with_documents, command)
            async with self._gate.watching(org, choice.connection, caller):
                with self._slots.slot(org, choice.connection):
                    reply = await self._metered.reply(org, command.payers, command.request, call)
            return command.finished(reply=reply)
        except SabarError as error:
            return failed(command, error)

    def holding(self, command: CallModel) -> AbstractContextManager[None]:
        return self._memories.holding(command.org)

    async def _call_with_documents(
        self, command: CallModel, credentials: Credentials, notes: ModelNotes
    ) -> ModelReply:
        if not command.request.documents:
            return await self._call_with_tool_images(command, credentials, notes)

        async def call(request: ModelRequest) -> ModelReply:
            shown = command.model_copy(update={"request": request})
            return await self._call_with_tool_images(shown, credentials, notes)

        model = command.request.choice.model
        sees = notes.support(model, "images") != "unsupported"
        takes_pdfs = sees and self._providers.takes_pdfs(credentials, model)
        return await self._documents.call_with(
            command.org, command.request, call, takes_pdfs=takes_pdfs
        )

    async def _call_with_tool_images(
        self, command: CallModel, credentials: Credentials, notes: ModelNotes
    ) -> ModelReply:
        """Call with the tools' images if the model can see them, and else with their text alone."""
        org, request = command.org, command.request
        if not request.tool_images:
            return await self._call(command, request, credentials)
        if notes.support(request.choice.model, "images") != "unsupported":
            types = self._providers.image_types(credentials, request.choice.model)
            shown = await self._images.with_tool_images(request, org, types)
            try:
                return await self._call(command, shown, credentials)
            except SabarError as error:
                if not await self._capabilities.may_blame_images(org, shown, notes, error.failure):
                    raise
        unseen = await self._images.with_tool_images(request, org, ())
        return await self._call(command, unseen, credentials)

    async def _call(
        self, command: CallModel, request: ModelRequest, credentials: Credentials
    ) -> ModelReply:
        """Make one attempt. Its timeout starts here, after any wait for the connection's limits."""
        try:
            async with (
                TextStream(self._bus, command) as text,
                self._memories.timeout(command.timeout),
            ):
                request = await self._images.with_image_data(request, command.org)
                save = partial(self._images.save, command)
                return await self._providers.complete(request, credentials, text.add, save)
        except TimeoutError:
            choice = command.request.choice
            message = (
                f"The model '{choice.model}' on the connection '{choice.connection}' did not "
                f"finish within {command.timeout:g} s. Raise the `timeout` of '{command.node}'"
            )
            raise SabarError("timeout", message, retryable=True) from None
