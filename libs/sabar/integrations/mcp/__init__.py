"""The `mcp` connection kind."""

import asyncio
from contextlib import suppress

from pydantic import Field

from sabar.sdk import CheckReport, HttpApi, Network, SabarError, WebAddress, secret_report

_TEST_SECONDS = 10


class McpServer(HttpApi):
    """An MCP server, whose tools agents and steps can call."""

    title = "MCP"
    features = frozenset({"mcp_tools"})

    base_url: WebAddress = Field(title="Address", examples=["https://example.com/mcp"])
    """The secret and the allowance hold for this address only."""

    async def test(self, network: Network) -> CheckReport:
        """Only the secret: Sabar has listed the tools, which shows that the server works."""
        accepted = False
        if self.secret:
            with suppress(SabarError, TimeoutError):
                async with asyncio.timeout(_TEST_SECONDS):
                    accepted = await self.is_secret_accepted(network, await self.status(network))
        return secret_report(has_secret=bool(self.secret), accepted=accepted)
