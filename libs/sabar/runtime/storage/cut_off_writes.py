"""Learn from their claims how the writes ended that were under way when a run failed."""

from sabar.contracts.failures import THROTTLED, Failure
from sabar.contracts.messages import CallFinished
from sabar.contracts.subjects import Queue
from sabar.engine.machine.state import RunState
from sabar.engine.replacements.outcomes import cut_off_writes
from sabar.runtime.storage.database import Database
from sabar.runtime.storage.stored_results import StoredResults

_NOT_MADE = Failure(code=THROTTLED, message="The run failed before this call was made")


def claim_id(run: str, call: str, attempt: int) -> str:
    # The engine raises the attempt only once it has recorded how the previous one ended.
    return f"{run}/{call}/{attempt}"


class CutOffWrites:
    def __init__(self, database: Database, results: StoredResults) -> None:
        self._table = database.table("claims")
        self._results = results

    async def results(self, state: RunState, *, forestall: bool) -> dict[str, CallFinished | None]:
        """Give each one's result by step, or None while a worker has it or if that worker died.

        With `forestall`, a write that no worker has claimed gets a claim that says it was held
        back. So a late worker cannot make it, and a plain retry still would.
        """
        org, claims, found = state.org, self._table.of(state.org), dict[str, CallFinished | None]()
        for step, call in cut_off_writes(state):
            if call.queue == Queue.HOSTED:  # The gateway keeps no claims.
                found[step.id] = None
                continue
            key = {"_id": claim_id(state.run, call.id, call.attempt)}
            held = CallFinished(
                kind="call_held",
                org=org,
                run=state.run,
                step=step.id,
                call=call.id,
                attempt=call.attempt,
                failure=_NOT_MADE,
            )
            claim = await claims.get(key)
            if claim is None and forestall:
                unowned = key | {"holder": "", "lease_until": 0}
                if not await claims.insert(unowned | await self._results.store(held)):
                    claim = await claims.get(key) or {"result": None}
            if claim is None:
                found[step.id] = held
            else:
                found[step.id] = claim["result"] and await self._results.read(org, claim)
        return found
