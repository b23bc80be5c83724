"""The types that services exchange and store."""
