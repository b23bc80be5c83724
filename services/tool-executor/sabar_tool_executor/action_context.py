"""What a block reaches the outside through. The block itself never sees a secret."""

from dataclasses import dataclass

from sabar.blocks.base import Block
from sabar.contracts.limits import Limits
from sabar.contracts.messages import RunAction
from sabar.contracts.servers import CommandResult
from sabar.contracts.web import HttpRequest, HttpResponse
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.files import RunFiles
from sabar.runtime.sandbox.runner import Runner
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar_tool_executor.code.sandbox import CallSandbox
from sabar_tool_executor.connection_tests import load_ssh
from sabar_tool_executor.http.client import HttpClient
from sabar_tool_executor.mcp import McpLink
from sabar_tool_executor.search.service import CallSearch


@dataclass(frozen=True)
class CallActionContext:
    limits: Limits
    files: RunFiles
    egress: Egress
    connections: dict[str, Credentials]
    idempotency_key: str | None
    """Set for a write, and the same on each of its tries."""
    sandbox: CallSandbox
    search: CallSearch

    @classmethod
    async def open(
        cls, platform: Platform, command: RunAction, block: Block, runner: Runner | None = None
    ) -> "CallActionContext":
        """Reads the connections first, so that no outage of ours can interrupt the block."""
        connections = {}
        for setting, providers in block.connections().items():
            name = getattr(block, setting)
            connections[name] = await platform.connections.credentials(
                command.org, name, *providers
            )
        key = f"{command.run}-{command.call}" if command.action.writes else None
        return cls(
            platform.settings,
            RunFiles(platform, command),
            platform.egress,
            connections,
            key,
            CallSandbox(platform, runner, command),
            CallSearch(platform, command),
        )

    def mcp(self, connection: str) -> McpLink:
        credentials = self.connections[connection]
        return McpLink(self.egress, credentials, self.limits, self.files, self.idempotency_key)

    async def ssh(
        self, connection: str, command: str, stdin: str, most_bytes: int
    ) -> CommandResult:
        await load_ssh()
        from sabar_tool_executor.ssh import command as ssh_command

        credentials = self.connections[connection]
        return await ssh_command.run(self.egress, credentials, command, stdin, most_bytes)

    async def http(self, request: HttpRequest) -> HttpResponse:
        credentials = self.connections[request.connection] if request.connection else None
        client = HttpClient(self.egress, self.limits, credentials, self.idempotency_key)
        return await client.send(request)
