"""The name of `sabar.blocks.context` in earlier releases."""

from sabar.blocks.context import Files, Mcp, Sandbox, Search, World

__all__ = ["Files", "Mcp", "Sandbox", "Search", "World"]
