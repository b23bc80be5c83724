"""Parse and evaluate the `{placeholders}` and conditions in a node's settings.

Begin with `Renderer` in `placeholders.py`; `lookup.py` gives it a run's values. `conditions.py`
evaluates CEL, and the other modules make up for gaps in the CEL library.
"""
