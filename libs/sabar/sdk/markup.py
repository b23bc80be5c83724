"""Turn Markdown into a chat service's own markup, in parts that each fit one message."""
