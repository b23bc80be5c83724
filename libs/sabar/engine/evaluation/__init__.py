"""Run a workflow on a table's row with simulated writes, and score it."""
