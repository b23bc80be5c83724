"""Embeddings for one search: the query's, and those of the passages that have none yet."""

import asyncio
import time
from base64 import b64decode
from collections.abc import Callable, Sequence
from functools import partial
from secrets import token_hex

from pymongo.errors import DuplicateKeyError

from sabar.contracts import subjects
from sabar.contracts.documents import EmbeddingModel
from sabar.contracts.failures import THROTTLED, Failure, SabarError
from sabar.contracts.messages import Command, EmbedTexts, TextsEmbedded
from sabar.contracts.transcript import Usage
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.observability.telemetry import current_traceparent
from sabar.runtime.storage.documents import Documents
from sabar_tool_executor.search.index_cache import IndexCache, Vectors, vectors_id
from sabar_tool_executor.search.leases import renewing_lease
from sabar_tool_executor.search.ranking import Matrix, Part, matrix

_REQUESTS_AT_ONCE = 4
_QUICK_SECONDS = 5
_QUERY_SECONDS = 30
_PASSAGES_SECONDS = 600
_REPLY_SECONDS = 0.5
_TRIES = 3
_PAUSE_SECONDS = 0.25
_NO_GATEWAY = Failure(code="unavailable", message="No model gateway answered", retryable=True)


class SearchEmbeddings:
    """Fetches embeddings. No request begins after the first time, or is awaited past the second."""

    def __init__(
        self,
        documents: Documents,
        bus: Bus,
        lease_seconds: float,
        cache: IndexCache,
        command: Command,
        by: EmbeddingModel,
        times: tuple[float, float],
        charge: Callable[[Usage], None],
    ) -> None:
        self._documents = documents
        self._bus = bus
        self._lease = lease_seconds
        self._cache = cache
        self._org = command.org
        self._payers = command.payers
        self._by = by
        self._last_start, self._last_end = times
        self._charge = charge
        self.failure: Failure | None = None

    async def of(self, query: str, parts: Sequence[Part]) -> tuple[Matrix | None, Vectors]:
        """Embed the query, and as many parts as time allows. The next search does the rest."""
        try:
            asked = await self._ask([query], query=True)
        except SabarError as error:
            self.failure = error.failure
            return None, {}
        vectors: Vectors = {}
        missing, tried = list(parts), False
        while True:
            vectors |= await self._cache.vectors(self._org, asked.space, missing)
            missing = [part for part in missing if (part.file, part.number) not in vectors]
            if not missing or not self._may_go_on():
                return matrix(b64decode(asked.vectors), 1), vectors
            if tried:
                await asyncio.sleep(_PAUSE_SECONDS)  # Another search has claimed those left.
            left, tried = missing[::-1], True
            # A slow server takes requests in turn, so several at once would all run out of time.
            began = time.monotonic()
            await self._embed_each([left.pop()], asked.space)
            quick = time.monotonic() - began < _QUICK_SECONDS
            async with asyncio.TaskGroup() as group:
                for _ in range(_REQUESTS_AT_ONCE if quick else 1):
                    group.create_task(self._embed_each(left, asked.space))

    def _may_go_on(self) -> bool:
        return self.failure is None and time.monotonic() < self._last_start

    async def _embed_each(self, left: list[Part], space: str) -> None:
        while left and self._may_go_on():
            try:
                await retry_on_outage(partial(self._embed, left.pop(), space))
            except SabarError as error:
                self.failure = error.failure

    async def _embed(self, part: Part, space: str) -> None:
        """Embed a part under a claim, so that concurrent searches do not each pay for it."""
        documents, lease = self._documents, self._lease
        table, holder, now = documents.vectors.of(self._org), token_hex(8), time.time()
        key = {"_id": vectors_id(self._org, space, part)}
        claim = {"file": part.file, "space": space, "holder": holder, "due": now + lease}
        try:
            await table.update(key | {"due": {"$lte": now}}, {"$set": claim}, upsert=True)
        except DuplicateKeyError:
            return
        mine = key | {"holder": holder}
        try:
            async with renewing_lease(table, mine, lease):
                where = {"file": part.file, "number": part.number}
                stored = await documents.parts.of(self._org).get(where, {"passages": 1})
                if stored is None:
                    raise SabarError("conflict", "A file was removed during the search")
                reply = await self._ask([text for _, text in stored["passages"]], query=False)
            if reply.space != space:
                raise SabarError("conflict", "The model or its connection changed meanwhile")
        except SabarError:
            await table.delete(mine)
            raise
        done = {"$set": {"vectors": b64decode(reply.vectors)}, "$unset": {"due": "", "holder": ""}}
        await retry_on_outage(lambda: table.update(mine, done))

    async def _ask(self, texts: list[str], *, query: bool) -> TextsEmbedded:
        tries, longest = 0, _QUERY_SECONDS if query else _PASSAGES_SECONDS
        while True:
            timeout = max(min(longest, self._last_end - time.monotonic()), 0)
            request = EmbedTexts(
                org=self._org,
                payers=self._payers,
                by=self._by,
                texts=texts,
                query=query,
                timeout=timeout,
                traceparent=current_traceparent(),
            )
            reply = await self._bus.ask(
                subjects.EMBEDDINGS, request, TextsEmbedded, timeout + _REPLY_SECONDS
            )
            if reply and not reply.failure:
                self._charge(reply.usage)
                return reply
            failure = (reply and reply.failure) or _NO_GATEWAY
            tries += failure.code != THROTTLED
            pause = failure.retry_after or _PAUSE_SECONDS * tries
            late = time.monotonic() + pause > self._last_start
            is_down = failure.trouble and failure.trouble.down
            if late or is_down or tries == _TRIES or not failure.retryable:
                raise SabarError(failure.code, failure.message)
            await asyncio.sleep(pause)
