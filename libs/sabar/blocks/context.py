"""The context that an action block runs in. The service supplies it, and keeps the secrets."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol, TypeVar

from sabar.blocks.kept_data import KeptData
from sabar.contracts.apis import Operation
from sabar.contracts.base import Json
from sabar.contracts.channels import Speaker
from sabar.contracts.documents import FileText, Query, SearchResults
from sabar.contracts.limits import Limits
from sabar.contracts.mcp import RemoteTool
from sabar.contracts.sandbox import Program, ProgramResult
from sabar.contracts.servers import CommandResult
from sabar.contracts.values import FileRef, Output
from sabar.contracts.web import Download, HttpRequest, HttpResponse

Client_co = TypeVar("Client_co", covariant=True)


class Files(Protocol):
    """The organisation's stored files."""

    async def at_hand(self) -> list[FileRef]:
        """What came with this run or its conversation, and what the run has made. Oldest first."""

    async def read(self, file: str) -> bytes: ...

    async def read_held(self, file: str) -> bytes:
        """For an id that came in a value. Raises `file_not_held` unless it is the run's file."""

    async def save(self, name: str, content_type: str, content: bytes) -> FileRef:
        """List it in the output's `files`, so that it is a file of the run."""


class Mcp(Protocol):
    """An MCP server. What comes from it is scrubbed of the connection's secret."""

    async def tools(self) -> list[RemoteTool]: ...

    async def call(self, tool: str, arguments: dict[str, Json]) -> Output:
        """A result that is an error raises `tool_error`. Images and the like become files."""


class Api(Protocol):
    """An API that has a description, which is read at first use."""

    async def names(self) -> list[str]:
        """The names of all its operations."""

    async def operations(self, names: Sequence[str]) -> list[Operation]:
        """One for each name. Raises `unknown_operation` for a name that it lacks."""


class Sandbox(Protocol):
    """For a block on `Queue.SANDBOX`."""

    async def run(self, program: Program) -> ProgramResult:
        """Raises if the program passes a limit, or if there is no isolation to be had."""


class Search(Protocol):
    async def find(self, query: Query) -> SearchResults:
        """Passages of the workflow's documents and of the files at hand."""


class OpensClient(Protocol[Client_co]):
    """A connection kind with a client."""

    def open_client(self, network: Any) -> AbstractAsyncContextManager[Client_co]: ...


class World(Protocol):
    """`ActionContext` as first released. It gains no member, so that test doubles still fit it."""

    @property
    def limits(self) -> Limits: ...

    @property
    def files(self) -> Files: ...

    def mcp(self, connection: str) -> Mcp: ...
    @property
    def sandbox(self) -> Sandbox: ...

    @property
    def search(self) -> Search: ...

    async def ssh(
        self, connection: str, command: str, stdin: str, most_bytes: int
    ) -> CommandResult:
        """Run a command on the connection's server, keeping this much of each output."""

    async def http(self, request: HttpRequest) -> HttpResponse:
        """Send a request under the egress policy, with the connection's secret added."""


class ActionContext(World, Protocol):
    """What an action block's `run` is given."""

    @property
    def kept(self) -> KeptData:
        """The organisation's stored values and data tables."""

    @property
    def speaker(self) -> Speaker | None:
        """Whose message started the run."""

    async def read_text(self, file: str) -> FileText:
        """Read the text of one of the run's files, in a process of its own."""

    async def send_message(
        self, connection: str, to: str, text: str, files: Sequence[Download] = ()
    ) -> list[Json]:
        """Send Markdown over a channel's connection. Gives what identifies each part."""

    def api(self, connection: str) -> Api:
        """The operations of a connection whose kind has the feature `operations`."""

    @property
    def writes(self) -> bool:
        """True if this call is claimed as a write. Inside a `tool`, the tool's `effect` decides."""

    @property
    def deadline(self) -> float:
        """When the call's timeout cancels it, on the event loop's clock."""

    async def pause(self, seconds: float) -> None:
        """Wait, as a server asked. The time does not count towards the call's timeout."""

    async def reserve_memory(self, size: int) -> None:
        """Wait for memory for this many more bytes from a client. It moves the `deadline`."""

    def response_fits(self, condition: str, response: dict[str, Json]) -> bool:
        """Evaluate a CEL condition that reads `{response.…}`."""

    def client(
        self, connection: str, kind: type[OpensClient[Client_co]]
    ) -> AbstractAsyncContextManager[Client_co]:
        """Borrow one of the connection's pooled clients. An exception inside closes it."""
