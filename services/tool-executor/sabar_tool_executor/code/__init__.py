"""Run code in the sandbox."""
