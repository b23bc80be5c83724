"""Translate the server's finished English messages. docs/architecture.md says why it is done so."""
