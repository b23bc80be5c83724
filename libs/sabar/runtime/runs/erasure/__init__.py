"""Erasing runs and conversations from every store."""
