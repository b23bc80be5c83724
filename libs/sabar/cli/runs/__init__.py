"""Commands that start, follow and answer runs."""
