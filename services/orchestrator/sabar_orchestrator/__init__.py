"""Advances runs. Calls no model, tool or user code."""
