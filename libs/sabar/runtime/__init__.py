"""The I/O that two or more services need."""
