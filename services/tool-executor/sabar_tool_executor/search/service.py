"""File search as a block reaches it."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from sabar.contracts.documents import Findings, Query
from sabar.contracts.messages import RunAction
from sabar.contracts.transcript import Usage
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.platform import Platform

if TYPE_CHECKING:
    from sabar_tool_executor.search.index_cache import IndexCache

_CACHES: "WeakKeyDictionary[Platform, IndexCache]" = WeakKeyDictionary()


class CallSearch:
    def __init__(self, platform: Platform, command: RunAction) -> None:
        self._platform = platform
        self._command = command
        self.usage: Usage | None = None
        """Of the embeddings that this call asked for."""

    async def find(self, query: Query) -> Findings:
        platform = self._platform
        if platform not in _CACHES:
            # NumPy takes time and memory to import, which a platform without searches saves.
            await asyncio.to_thread(import_module, "sabar_tool_executor.search.query")
        from sabar_tool_executor.search.index_cache import IndexCache
        from sabar_tool_executor.search.query import SearchQuery

        if (cache := _CACHES.get(platform)) is None:
            cache = _CACHES[platform] = IndexCache(platform)
        return await retry_on_outage(
            lambda: SearchQuery(platform, cache, self._command, self._charge).find(query)
        )

    def _charge(self, usage: Usage) -> None:
        self.usage = usage + (self.usage or Usage())
