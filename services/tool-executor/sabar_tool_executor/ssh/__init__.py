"""Run commands on a server over SSH."""
