"""The name of `sabar.blocks.block_types` in earlier releases."""

from sabar.blocks.block_types import describe

__all__ = ["describe"]
