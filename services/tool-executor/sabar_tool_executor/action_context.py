"""What an action block is given to reach the outside. The block itself never sees a secret."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from sabar.blocks.base import Block
from sabar.blocks.context import Files, OpensClient, Sandbox
from sabar.blocks.kept_data import KeptData
from sabar.contracts.base import Json
from sabar.contracts.channels import Speaker
from sabar.contracts.documents import FileText
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.messages import RunAction
from sabar.contracts.servers import CommandResult
from sabar.contracts.tools import Offer
from sabar.contracts.values import Output
from sabar.contracts.web import BodyPart, Download, HttpRequest, HttpResponse
from sabar.engine.expressions.responses import response_fits
from sabar.runtime.apis.targets import target_of
from sabar.runtime.channels.messenger import Sending, channel_kind
from sabar.runtime.connections.http_client import HttpClient
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.connections.pool import ClientPool
from sabar.runtime.connections.throttle import Throttle
from sabar.runtime.hosting.call_memory import CallLanes
from sabar.runtime.runs.files import CallFiles
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.scrubbing import Scrubber
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.mcp_sessions import McpSessions
from sabar.sdk import Attachment, ChannelMessage
from sabar_tool_executor.apis.connection import ApiConnection
from sabar_tool_executor.apis.reader import DescriptionReader
from sabar_tool_executor.block_files import BlockFiles
from sabar_tool_executor.channels.stores import ChannelStores
from sabar_tool_executor.lazy_import import import_off_loop
from sabar_tool_executor.mcp import McpConnection, McpServer, PassCall
from sabar_tool_executor.personal_consent import PersonalConsent, for_speaker
from sabar_tool_executor.search.service import CallSearch
from sabar_tool_executor.traffic import SAFE_METHODS, CallTraffic, LimitedMcp

Client = TypeVar("Client")


@dataclass(frozen=True)
class CallActionContext:
    limits: Limits
    files: Files
    egress: Egress
    connections: dict[str, Credentials]
    idempotency_key: str | None
    """Set for a write, and the same on each of its tries."""
    sandbox: Sandbox
    search: CallSearch
    kept: KeptData
    org: str
    pool: ClientPool
    descriptions: DescriptionReader
    traffic: CallTraffic
    command: RunAction
    channels: ChannelStores
    borrowed: list[Credentials] = field(default_factory=list)
    """The connections whose clients the block has used, and so whose servers it heard directly."""
    in_pass: PassCall | None = None
    first_deadline: float = math.inf

    @property
    def deadline(self) -> float:
        return self.first_deadline + self.traffic.paused_seconds

    @property
    def speaker(self) -> Speaker | None:
        return self.command.about.speaker

    async def pause(self, seconds: float) -> None:
        await self.traffic.pause(seconds)

    async def reserve_memory(self, size: int) -> None:
        await self.traffic.memory.take(size)

    def response_fits(self, condition: str, response: dict[str, Json]) -> bool:
        return response_fits(condition, response, self.limits)

    @property
    def writes(self) -> bool:
        return self.idempotency_key is not None

    def mcp(self, connection: str) -> LimitedMcp:
        credentials = self.connections[connection]
        server = McpServer(
            self.egress,
            credentials,
            self.limits,
            self.idempotency_key,
            self.traffic.awaiting_token,
            self.traffic.memory,
        )
        mcp = McpConnection(server, self.files, self.in_pass)
        return LimitedMcp(mcp, credentials.connection, self.traffic)

    def api(self, connection: str) -> ApiConnection:
        target = target_of(self.org, self.connections[connection].connection)
        return ApiConnection(self.descriptions, target)

    async def ssh(
        self, connection: str, command: str, stdin: str, most_bytes: int
    ) -> CommandResult:
        await import_off_loop("sabar_tool_executor.ssh")
        from sabar_tool_executor import ssh

        credentials = self.connections[connection]
        network = ConnectionNetwork(self.egress, self.limits, credentials)
        run = partial(ssh.run, network, credentials, command, stdin, most_bytes)
        return await self.traffic.send(credentials.connection, run, changes=True)

    def network(self, connection: str) -> ConnectionNetwork:
        """For a kind's own code, which may hear the server directly and so meet its secrets."""
        credentials = self.connections[connection]
        if credentials not in self.borrowed:
            self.borrowed.append(credentials)
        return ConnectionNetwork(self.egress, self.limits, credentials, self.traffic.memory)

    async def send_message(
        self, connection: str, to: str, text: str, files: Sequence[Download] = ()
    ) -> list[Json]:
        address = channel_kind(self.connections[connection]).address_of(to)
        attachments = [Attachment(each.name, each.content_type, each.content) for each in files]
        return await self.send_to(connection, address, ChannelMessage(text, attachments))

    async def send_to(self, connection: str, address: Json, message: ChannelMessage) -> list[Json]:
        credentials, command = self.connections[connection], self.command
        # The parts that were sent are stored, so making the call again repeats none of them.
        through = partial(self.traffic.send, credentials.connection, changes=False)
        key, network = f"{command.first_run}-{command.call}", self.network(connection)
        return await self.channels.messenger.send(
            Sending(self.org, key, credentials, network, address, message, through, self.pause)
        )

    async def read_text(self, file: str) -> FileText:
        return await self.search.read_text(file)

    async def http(self, request: HttpRequest) -> HttpResponse:
        credentials = self.connections[request.connection] if request.connection else None
        stored, streamed = self.files if isinstance(self.files, BlockFiles) else None, None
        if request.body_parts and stored and (not credentials or credentials.kind.takes_streams()):
            streamed = await stored.streamed(request.body_parts)
        elif request.body_parts:
            request = replace(request, body=await self._whole(request.body_parts), body_parts=())
        client = HttpClient(
            self.egress,
            self.limits,
            credentials,
            self.idempotency_key,
            waiting=self.traffic.awaiting_token,
            memory=self.traffic.memory,
            streamed=streamed,
            save=stored.save_stream if stored else None,
        )
        connection = credentials.connection if credentials else None
        changes = request.method.upper() not in SAFE_METHODS
        return await self.traffic.send(connection, partial(client.send, request), changes=changes)

    async def _whole(self, parts: Sequence[BodyPart]) -> bytes:
        pieces, room = list[bytes](), self.limits.max_file_bytes
        for part in parts:
            if isinstance(part, bytes):
                pieces.append(part)
                continue
            pieces.append(await self.files.read_held(part.file))
            if (room := room - len(pieces[-1])) < 0:
                raise self.limits.exceeded("max_file_bytes", "With its files, the request")
        return b"".join(pieces)

    @asynccontextmanager
    async def client(
        self, connection: str, kind: type[OpensClient[Client]]
    ) -> AsyncIterator[Client]:
        credentials = self.connections[connection]
        if not isinstance(credentials.kind, kind):
            provider, wanted = credentials.connection.provider, kind.__name__
            message = f"'{connection}' is a connection to {provider}; this needs {wanted}"
            raise SabarError("wrong_connection", message)
        if credentials not in self.borrowed:
            self.borrowed.append(credentials)
        async with (
            self.traffic.borrowing(credentials.connection) as opened,
            self.pool.lend(self.org, credentials) as client,
        ):
            opened()
            yield client

    @property
    def scrubber(self) -> Scrubber:
        """For what the block made of its clients' answers. All else was scrubbed on its way in."""
        return Scrubber([text for each in self.borrowed for text in each.scrubber.secrets])

    def scrub_json(self, value: Json) -> Json:
        return self.scrubber.scrub_json(value) if self.borrowed else value

    def scrub_traceback(self, error: BaseException) -> str:
        """Of every connection's secrets, as a kind's own code may have raised it."""
        secrets = [text for each in self.connections.values() for text in each.scrubber.secrets]
        return Scrubber(secrets).scrub_traceback(error)

    def scrub_output(self, output: Output) -> Output:
        if not self.borrowed:
            return output
        scrubbed = self.scrub_json(output.model_dump(mode="json", exclude={"files"}))
        return Output.model_validate(scrubbed | {"files": output.files})

    def scrub_offers(self, offers: Sequence[Offer]) -> tuple[Offer, ...]:
        if not self.borrowed:
            return tuple(offers)
        return tuple(Offer.model_validate(self.scrub_json(each.model_dump())) for each in offers)


@dataclass(frozen=True)
class ActionContexts:
    """Builds each call's context."""

    limits: Limits
    egress: Egress
    connections: Connections
    pool: ClientPool
    descriptions: DescriptionReader
    files_of: Callable[[RunAction], CallFiles]
    blobs: Blobs
    lanes: CallLanes
    sandbox_of: Callable[[RunAction], Sandbox]
    search_of: Callable[[RunAction], CallSearch]
    kept_of: Callable[[RunAction], KeptData]
    mcp_sessions: McpSessions
    throttle: Throttle
    channels: ChannelStores
    consent: PersonalConsent

    async def credentials(self, command: RunAction, block: Block) -> dict[str, Credentials]:
        """The block's connections by name. Raises `TooNew` for a kind that is not installed."""
        found = {}
        for setting, providers in block.connections().items():
            name = getattr(block, setting)
            stored = await self.connections.credentials(command.org, name, *providers)
            found[name] = for_speaker(stored, command)
        return found

    async def open(
        self, command: RunAction, block: Block, traffic: CallTraffic | None = None
    ) -> CallActionContext:
        """Reads the connections first, so that no outage of ours can interrupt the block."""
        borrowed: list[Credentials] = []
        traffic = traffic or CallTraffic(self.throttle, command.org)
        files = self.files_of(command)
        return CallActionContext(
            limits=self.limits,
            files=BlockFiles(files, self.blobs, self.limits, command, traffic, borrowed),
            egress=self.egress,
            connections=await self.credentials(command, block),
            idempotency_key=f"{command.first_run}-{command.call}"
            if command.action.writes
            else None,
            sandbox=self.sandbox_of(command),
            search=self.search_of(command),
            kept=self.kept_of(command),
            org=command.org,
            pool=self.pool,
            descriptions=self.descriptions,
            traffic=traffic,
            command=command,
            channels=self.channels,
            borrowed=borrowed,
            in_pass=PassCall(self.mcp_sessions, command) if command.about.in_pass else None,
            first_deadline=asyncio.get_running_loop().time() + command.timeout,
        )
