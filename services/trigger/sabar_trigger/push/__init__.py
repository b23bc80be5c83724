"""Serve push triggers, such as `webhook`, at /hooks/{org}/{path}."""
