"""How facts become stored commits, and back. The engine only ever meets whole values."""
