"""Indexing files, and finding passages in them."""
