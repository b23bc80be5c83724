"""What an MCP server says of its tools."""

from sabar.contracts.base import Contract, Json


class RemoteTool(Contract):
    name: str
    description: str
    parameters: dict[str, Json]
