"""Decide which text is screened, and what follows from the result."""
