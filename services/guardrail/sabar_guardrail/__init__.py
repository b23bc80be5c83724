"""Checks and masks text."""
