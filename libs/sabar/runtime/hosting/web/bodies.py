"""Take in requests' bodies within the limits, and in bounded memory.

A body first arrives whole in a spool, so a slow sender holds no memory. Only then does it wait
for the memory that reading it takes.
"""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from fastapi import Request
from starlette.requests import ClientDisconnect

from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.memory_budget import SMALL_BYTES, Hold, MemoryLane, json_weight
from sabar.runtime.hosting.pacing import Pacer
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.hosting.shutdown import Shutdown
from sabar.runtime.hosting.spool import Spool, Spooled

PATIENCE_SECONDS = 30
"""How far a sender may fall behind the slowest pace."""
_SLOWEST_BYTES_A_SECOND = 1024
_FIELD_BYTES = 320
_LAST_ANSWER_SECONDS = 3
"""A process that is stopping turns away those who wait, this long before it would cut them off."""


@dataclass(frozen=True)
class Bodies:
    memory: MemoryLane
    disk: MemoryLane
    settings: Settings
    shutdown: Shutdown
    pacer: Pacer

    def intake(self, org: str, *, known: bool = True) -> "Intake":
        """Senders who are not `known` yet have a share apart from their organisation's own."""
        return Intake(self, org if known else f"{org}/anyone")


class Intake:
    """One request's disk and memory, which it gives back when its `with` block ends."""

    __slots__ = ("_bodies", "_disk", "_memory", "_seconds", "account", "spool")

    def __init__(self, bodies: Bodies, account: str) -> None:
        self.account = account
        self._bodies = bodies
        self._disk = bodies.disk.hold(account)
        self._memory = bodies.memory.hold(account)
        self._seconds = bodies.settings.body_wait_seconds
        self.spool = Spool(pacer=bodies.pacer)

    def __enter__(self) -> "Intake":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.spool.close()
        self._disk.release()
        self._memory.release()

    async def body(self, request: Request) -> Spooled:
        """Receive a body, then wait for the memory that parsing and storing it take."""
        limits, weight = self._bodies.settings, 0
        async for chunk in self.chunks(request, limits.max_body_bytes):
            weight += json_weight(chunk) + chunk.count(b"&") * _FIELD_BYTES
            await self.spool.add(chunk)
        await self.reserve(weight)
        return Spooled(self.spool, 0, self.spool.size)

    async def read(self, request: Request) -> bytes:
        return await (await self.body(request)).read()

    async def chunks(
        self, request: Request, most: int, refusal: SabarError | None = None
    ) -> AsyncGenerator[bytes]:
        """Stream a body of up to `most` bytes, with room for it on the disk.

        A longer declared length is refused at once.
        """
        if request.headers.get("content-encoding", "identity").lower() != "identity":
            raise SabarError("unsupported_encoding", "Send the body without Content-Encoding")
        length = request.headers.get("content-length", "")
        declared = int(length) if length.isdecimal() else most
        if declared > most:
            raise refusal or self._too_large()
        size, patience, more = 0, float(PATIENCE_SECONDS), True
        while more:
            asked = time.monotonic()
            chunk, more = await _receive(request, patience)
            earned = len(chunk) / _SLOWEST_BYTES_A_SECOND - (time.monotonic() - asked)
            patience = min(patience + earned, PATIENCE_SECONDS)
            if (size := size + len(chunk)) > most:
                raise refusal or self._too_large()
            if size > self._disk.counted:
                # By what has come and not by what is declared, which costs a sender nothing.
                await self._grow(self._disk, max(size, min(2 * size, declared)))
            yield chunk

    async def reserve(self, weight: int) -> None:
        """Wait until the request has this much memory in all. Raises `unavailable` if too long."""
        await self._grow(self._memory, weight)

    def reading(self) -> AbstractContextManager[None]:
        """Bound the memory of reading a run. It may be used once the intake is closed."""
        # One that still has its memory must not wait for a second hold.
        if self._memory.counted:
            return nullcontext()
        return self._bodies.memory.reading(self._memory.org)

    async def _grow(self, hold: Hold, size: int) -> None:
        if size <= SMALL_BYTES:
            return
        growing = asyncio.ensure_future(hold.grow(size))
        try:
            while not growing.done():
                began = time.monotonic()
                left = self._bodies.shutdown.deadline - _LAST_ANSWER_SECONDS - began
                await asyncio.wait([growing], timeout=max(0.001, min(1, left, self._seconds)))
                self._seconds -= time.monotonic() - began
                if not growing.done() and min(left, self._seconds) <= 0:
                    message = "Too many large requests are waiting. Nothing was stored. Try again"
                    raise SabarError("unavailable", message, retryable=True)
        finally:
            growing.cancel()

    def _too_large(self) -> SabarError:
        return self._bodies.settings.exceeded("max_body_bytes", "The request's body")


async def _receive(request: Request, seconds: float) -> tuple[bytes, bool]:
    """Give the next chunk, and whether more follow."""
    try:
        async with asyncio.timeout(seconds):
            message = await request.receive()
    except TimeoutError:
        raise SabarError("request_timeout", "The request's body came too slowly") from None
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    return message.get("body", b""), message.get("more_body", False)
