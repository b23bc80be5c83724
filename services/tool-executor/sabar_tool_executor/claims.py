"""Claims on writes: whoever holds one does the write, and everyone else gets its result."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable

from sabar.contracts.failures import OUTCOME_UNKNOWN, Failure
from sabar.contracts.messages import CallFinished, RunAction
from sabar.runtime.hosting.call_memory import current_memory
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.supervisor import supervise
from sabar.runtime.storage.batching import Batcher
from sabar.runtime.storage.cut_off_writes import claim_id
from sabar.runtime.storage.database import Database, Document, stamped
from sabar.runtime.storage.stored_results import StoredResults

Write = Callable[[RunAction], Awaitable[CallFinished]]


def outcome_unknown(command: RunAction, cause: str) -> CallFinished:
    message = (
        f"{cause}, so the write of '{command.node}' may or may not have happened. Check the other "
        "system before it is sent again. With `idempotent: true`, Sabar sends it again itself"
    )
    return command.finished(failure=Failure(code=OUTCOME_UNKNOWN, message=message))


def may_have_written(result: CallFinished) -> CallFinished:
    """Mark the failure of an idempotent write, of which nobody is asked what happened."""
    failure = result.failure and result.failure.model_copy(update={"may_have_written": True})
    return result.model_copy(update={"failure": failure})


def _id(command: RunAction) -> str:
    return claim_id(command.run, command.call, command.attempt)


class Claims:
    def __init__(self, database: Database, results: StoredResults, lease_seconds: float) -> None:
        self._table = database.table("claims")
        self._inserts = Batcher(self._table.insert_each)
        self._results = results
        self._lease = lease_seconds

    async def once(self, command: RunAction, write: Write) -> CallFinished:
        holder = secrets.token_hex(8)
        claim: Document = {"_id": _id(command), "holder": holder, "result": None}
        is_first = await retry_on_outage(
            lambda: self._inserts.submit(stamped(command.org, claim | self._fresh()))
        )
        if not is_first:
            current_memory().release()  # The claim's holder may be waiting for it.
            result = await retry_on_outage(lambda: self._await_or_take_over(command, holder))
            if result is not None:
                return result
        renewal = asyncio.create_task(supervise("claim", lambda: self._renew(command, holder)))
        try:
            result = await retry_on_outage(lambda: write(command))
            if command.action.idempotent and not is_first:
                result = may_have_written(result)  # By the worker that stopped.
            return await retry_on_outage(lambda: self._settle(command, result))
        finally:
            renewal.cancel()

    async def _await_or_take_over(self, command: RunAction, holder: str) -> CallFinished | None:
        """Wait for the result of someone else's write. None once the claim is ours."""
        claims = self._table.of(command.org)
        while True:
            claim = await claims.get({"_id": _id(command)})
            if claim and claim["result"] is not None:
                return await self._results.read(command.org, claim)
            if claim and claim["holder"] == holder:
                return None
            if claim is None and not await self._table.unjournaled.find_one({"_id": _id(command)}):
                return outcome_unknown(command, "Its run was erased")
            if claim is None or claim["lease_until"] > time.time():
                await asyncio.sleep(self._lease / 20)
            elif not command.action.idempotent:
                return await self._settle(command, outcome_unknown(command, "Its worker stopped"))
            else:
                dead = {key: claim[key] for key in ("_id", "holder", "lease_until", "result")}
                await claims.update(dead, {"$set": {"holder": holder, **self._fresh()}})

    async def _settle(self, command: RunAction, result: CallFinished) -> CallFinished:
        """Store the result before it is published. The first stands, for every delivery."""
        claims = self._table.of(command.org)
        fields = await self._results.store(result)
        if await claims.update({"_id": _id(command), "result": None}, {"$set": fields}):
            return result
        await self._results.discard(fields)
        claim = await self._table.unjournaled.find_one({"_id": _id(command)})
        # The claim is gone if the run was cancelled and erased meanwhile.
        return await self._results.read(command.org, claim) if claim else result

    async def _renew(self, command: RunAction, holder: str) -> None:
        claims, ours = self._table.of(command.org), {"_id": _id(command), "holder": holder}
        while True:
            await asyncio.sleep(self._lease / 4)
            await retry_on_outage(lambda: claims.update(ours, {"$set": self._fresh()}))

    def _fresh(self) -> Document:
        return {"lease_until": time.time() + self._lease}
