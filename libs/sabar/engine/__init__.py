"""Validate workflows and decide what each run does next, with no I/O, clock or randomness.

`definition` and `validation` turn a file into a `Plan`, and `machine` runs it. `agent`,
`guardrails`, `evaluation` and `forks` hold the rules of those features, and `expressions` fills in
settings for them all. Begin with `machine/handlers.py`.
"""
