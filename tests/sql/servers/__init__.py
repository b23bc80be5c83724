"""The tests that `test_servers.py` runs, by subject."""
