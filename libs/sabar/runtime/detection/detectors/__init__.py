"""The checks that need no model. Each takes time in proportion to its text."""
