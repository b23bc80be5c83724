"""Placeholders and conditions: parse them, and give them their values."""
