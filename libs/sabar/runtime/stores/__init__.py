"""MongoDB collections, one module each."""
