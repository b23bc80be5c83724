"""Calls to model providers.

Each wire format is one module that defines a `Wire`: how to write a request, and how to read the
events of the reply into a `Draft`. The other modules are what the wires share.
"""

from sabar_model_gateway.providers.completion import Providers

__all__ = ["Providers"]
