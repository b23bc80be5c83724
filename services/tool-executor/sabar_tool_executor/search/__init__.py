"""Index files, and find passages in them."""
