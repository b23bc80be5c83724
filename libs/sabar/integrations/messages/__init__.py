"""Blocks that work with any channel's connection."""
