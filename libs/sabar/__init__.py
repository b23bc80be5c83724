"""Sabar: durable AI-agent workflows."""
