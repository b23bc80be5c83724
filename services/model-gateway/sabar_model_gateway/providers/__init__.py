"""Talk to model providers.

Begin with `Providers` in `completion.py`. A connection's kind names its wire format and
authenticates its requests (`endpoint.py`). `wires/` writes the requests and reads the replies, and
`transports/` carries their bytes. The other modules are what the wires share.
"""

from sabar_model_gateway.providers.completion import Providers

__all__ = ["Providers"]
