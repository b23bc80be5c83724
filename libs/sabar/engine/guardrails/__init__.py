"""Decide which text is screened, and what follows from the result.

The checks themselves are in the guardrail service. Begin with `enforcement.py`. `coverage.py` finds
the masks in force at a node, and `screening.py` makes the calls.
"""
