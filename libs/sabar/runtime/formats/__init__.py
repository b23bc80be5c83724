"""Decode text, CSV, file names and URLs that come from outside."""
