"""Start a run from a step of another, its source, and compare the two.

Begin with `cut.py`, which divides the source's steps into reused and redone. `inheritance.py` packs
the reused ones into the fork's origin, and `replay.py` logs them in the new run.
"""
