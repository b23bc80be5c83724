"""`sabar eval` and `sabar evaluations`."""
