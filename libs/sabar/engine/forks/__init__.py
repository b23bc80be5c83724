"""Starting a run from a step of another."""
