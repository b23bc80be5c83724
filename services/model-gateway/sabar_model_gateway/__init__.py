"""The model gateway: the only service that calls model providers.

Begin with `gateway.py`, which serves a run's model calls. `meter.py` holds each call to limits and
budgets, and `providers/` talks to the provider.
"""
