"""Commands that start the platform or check it."""
