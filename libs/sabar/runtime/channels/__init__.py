"""Channels: turning their events into runs and tasks, and sending messages to them."""
