"""Workflows as MCP servers."""
