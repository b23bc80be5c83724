"""Sending a request and receiving the reply's bytes, always through the egress policy."""

import asyncio
from importlib import import_module

from sabar.runtime.security.egress import Egress
from sabar_model_gateway.providers.channels.base import Channel, ChannelName, Chunks

__all__ = ["Channel", "ChannelName", "Channels", "Chunks"]


class Channels:
    """Each SDK takes tens of megabytes and up to seconds to import, so it waits for its turn."""

    def __init__(self, egress: Egress) -> None:
        self._egress = egress
        self._open: dict[ChannelName, Channel] = {}

    async def get(self, name: ChannelName) -> Channel:
        if name not in self._open:
            module = await asyncio.to_thread(import_module, f"{__name__}.{name}")
            self._open.setdefault(name, module.CHANNEL(self._egress))
        return self._open[name]
