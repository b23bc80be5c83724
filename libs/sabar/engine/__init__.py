"""The pure run machine: no I/O, clock or randomness."""
