"""Turns the outside world into runs."""
