"""The `sabar` command."""
