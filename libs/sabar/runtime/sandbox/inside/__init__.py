"""What runs within the sandbox, where it is `sabar_sandbox` and the rest of Sabar is absent.

Each call pays for what these modules import, and `json` or `ast` would add half again.
"""

WORKSPACE = "/workspace"
OUT_OF_MEMORY = 251
"""The exit status for a MemoryError."""
