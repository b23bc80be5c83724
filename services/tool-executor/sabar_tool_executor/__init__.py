"""Runs tools and action blocks."""
