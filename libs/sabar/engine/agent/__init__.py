"""An agent's loop: its prompt, its model calls, its tools and what it remembers.

Begin with `advance` in `loop.py`. `tool_calls.py` takes over when the model asks for a tool, and
`tool_permissions.py` decides whether that is allowed or needs approval.
"""
