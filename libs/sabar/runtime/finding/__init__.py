"""Work out what a run is found by and listed with: its terms, tags, sender and input's start.

`listings.py` is the entry. The queries are in `storage/summaries/search.py`.
"""
