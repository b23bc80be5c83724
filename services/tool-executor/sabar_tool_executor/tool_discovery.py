"""Answer what a tool offers, for a connection's test and for an MCP server's clients."""

import asyncio
import time

from pydantic_core import to_json

from sabar.contracts import subjects
from sabar.contracts.failures import Failure
from sabar.contracts.messages import CallContext, ListOffers, OffersListed, RunAction
from sabar.contracts.tools import Offer
from sabar.runtime.hosting.outages import is_outage
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.tool_discovery import LISTING_SECONDS
from sabar.runtime.storage.blobs import INLINE_BYTES
from sabar_tool_executor.executor import Executor

_AT_ONCE = 64


class ToolDiscovery:
    def __init__(self, bus: Bus, executor: Executor) -> None:
        self._bus = bus
        self._executor = executor
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def run(self) -> None:
        await self._bus.answer(subjects.OFFER_LIST, ListOffers, self._answer)

    async def _answer(self, asked: ListOffers) -> OffersListed:
        # Refused, not queued: that is what stops a server that lists its own tools.
        if self._slots.locked():
            return _refusal("unavailable", f"{_AT_ONCE} lists of tools are being read. Try again")
        try:
            async with self._slots:
                result = await self._executor.perform(_command(asked))
        except Exception as error:
            if not is_outage(error):
                raise
            return _refusal("unavailable", "The tool executor cannot reach Sabar's database")
        if result.failure:
            return OffersListed(failure=result.failure)
        return _page(result.offers[asked.skip :])


def _command(asked: ListOffers) -> RunAction:
    return RunAction(
        org=asked.org,
        run="",
        step="",
        node="",
        call="",
        attempt=1,
        seq=0,
        timeout=LISTING_SECONDS,
        sent_at=time.time(),
        action=asked.action.model_copy(update={"lists": True, "writes": False}),
        about=CallContext(workflow=""),
    )


def _page(offers: tuple[Offer, ...]) -> OffersListed:
    """The first offers, as many as NATS will carry."""
    size = 0
    for count, offer in enumerate(offers):
        size += len(to_json(offer))
        if size > INLINE_BYTES and count:
            return OffersListed(offers=offers[:count], more=True)
        if size > INLINE_BYTES:
            message = f"The tool '{offer.name[:200]}' takes over {INLINE_BYTES:,} bytes to describe"
            return _refusal("too_large", message)
    return OffersListed(offers=offers)


def _refusal(code: str, message: str) -> OffersListed:
    return OffersListed(failure=Failure(code=code, message=message))
