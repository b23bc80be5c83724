"""Secrets, the egress policy and rate limits."""
