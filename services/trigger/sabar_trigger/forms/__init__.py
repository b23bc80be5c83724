"""Serve hosted forms: `handler` takes the requests, and `pages` and `controls` draw them."""
