"""Replace a failed run with one that goes on from its failed step, on another version."""
