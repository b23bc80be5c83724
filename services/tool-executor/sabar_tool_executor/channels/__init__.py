"""The calls that complete a channel's message, and those that send messages to it."""
