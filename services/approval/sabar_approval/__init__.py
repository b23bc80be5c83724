"""Owns everything that waits for a person: requests, their expiry, and notices of them."""
