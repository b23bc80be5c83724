"""Data tables: their routes, and reading and writing them as files."""
