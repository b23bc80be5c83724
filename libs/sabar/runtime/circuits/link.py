"""One replica's view of one connection's circuit, and its changes to it, made in batches."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import structlog

from sabar.runtime.circuits.circuit import Admission, Circuit, Refusal, Verdict
from sabar.runtime.circuits.route import Caller
from sabar.runtime.circuits.symptoms import Symptom
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.storage.connection_health import ConnectionHealth

T = TypeVar("T")
log = structlog.get_logger()

_FRESH_SECONDS = 0.25
_MOST_ROUTES = 2000

_Change = Callable[[Circuit, float], Any]
_Success = tuple[str, float]


class Link:
    """While the connection has no circuit, a call that succeeds costs MongoDB nothing."""

    def __init__(self, store: ConnectionHealth, org: str, name: str) -> None:
        self._store = store
        self._key = org, name
        self._circuit: Circuit | None = None
        self._read_at = 0.0
        self._well_at: dict[str, float] = {}
        """By route, when its latest success here was sent."""
        self._successes: list[_Success] = []
        self._changes: list[tuple[_Change, asyncio.Future[Any]]] = []
        self._failing = 0
        self._urgent = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def admit(self, caller: Caller, *, is_flagged: bool) -> Admission | Refusal:
        """`is_flagged` if the connection's cached document has a circuit."""
        circuit = self._circuit
        if not self._failing:
            if circuit is None and not is_flagged:
                return "go"
            now = time.time()
            is_fresh = now < self._read_at + _FRESH_SECONDS
            if is_fresh and (circuit is None or circuit.lets_pass(caller, now)):
                return "go"
        return await self.change(lambda circuit, now: circuit.admit(caller, now)) or "go"

    async def succeeded(self, caller: Caller, admission: Admission, began_at: float) -> None:
        key, well_at = caller.route, self._well_at
        if len(well_at) > _MOST_ROUTES:
            well_at.clear()
        well_at[key] = max(began_at, well_at.get(key, 0))
        if self._circuit is None and not self._failing:
            return
        route = self._circuit and self._circuit.routes.get(key)
        if admission != "go" or self._failing or (route and route.failures):
            # In order with the failures, and stored before its caller can send the next call.
            is_probe = admission != "go"
            await self.change(lambda c, now: c.succeeded(key, began_at, now, is_probe=is_probe))
        else:
            self._successes.append((key, began_at))
            self._start()

    async def failed(
        self, caller: Caller, admission: Admission, symptom: Symptom, began_at: float
    ) -> Verdict | None:
        # Successes from before there was a circuit were not stored.
        well_at = self._well_at.get(caller.route, 0)

        def count(circuit: Circuit, now: float) -> Verdict:
            return circuit.failed(caller, admission, symptom, began_at, now, well_at)

        self._failing += 1
        try:
            return await self.change(count)
        finally:
            self._failing -= 1

    async def change(self, change: Callable[[Circuit, float], T]) -> T | None:
        """Apply a change to the stored circuit. None if MongoDB refused, and the call goes on."""
        result: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()
        self._changes.append((change, result))
        self._urgent.set()
        self._start()
        return await result

    def _start(self) -> None:
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        while self._changes or self._successes:
            with suppress(TimeoutError):
                async with asyncio.timeout(_FRESH_SECONDS):
                    await self._urgent.wait()
            self._urgent.clear()
            changes, successes, self._changes, self._successes = (
                self._changes,
                self._successes,
                [],
                [],
            )
            results = await self._round([change for change, _ in changes], successes)
            for (_, future), result in zip(changes, results, strict=True):
                if not future.done():
                    future.set_result(result)

    async def _round(self, changes: list[_Change], successes: list[_Success]) -> list[Any]:
        def apply(circuit: Circuit, now: float) -> list[Any]:
            for key, began_at in successes:
                circuit.succeeded(key, began_at, now)
            return [change(circuit, now) for change in changes]

        try:
            circuit, results = await retry_on_outage(partial(self._store.change, *self._key, apply))
        except Exception:  # A write that is done must still get its result.
            log.exception("a connection's state was not stored", connection=self._key[1])
            return [None] * len(changes)
        self._circuit, self._read_at = None if circuit.is_empty else circuit, time.time()
        return results
