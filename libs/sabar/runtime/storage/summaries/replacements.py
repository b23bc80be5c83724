"""The fields of a summary that tie a failed run to the run that goes on for it.

| Field | Meaning |
|---|---|
| `replaced_by`, `replaces` | The next run of its line, and the one before |
| `replace_at` | Its replacement is being made, and a sweeper takes over at this time |
| `former_turn` | The turn that it has handed to its replacement |
| `bulk_job`, `bulk_seq` | The bulk job that last retried or made it, and its log's length then |
"""

import time
from collections.abc import Sequence

from pymongo import IndexModel, InsertOne, UpdateOne
from pymongo.errors import BulkWriteError

from sabar.contracts.conversations import ConversationRef, Turn
from sabar.contracts.messages import Origin
from sabar.contracts.runs import RunStatus
from sabar.runtime.storage.database import Document, Table, stamped
from sabar.runtime.storage.run_log import Head
from sabar.runtime.storage.summaries.filters import any_of
from sabar.runtime.storage.summaries.ids import in_time_order
from sabar.runtime.storage.summaries.scheduling import RunScheduling
from sabar.runtime.storage.summaries.turns import Turns

REPLACEMENT_INDEXES = (
    IndexModel(["replace_at"], sparse=True),
    IndexModel(["bulk_job", "org", "status"], partialFilterExpression={"bulk_job": {"$gt": ""}}),
)

_INHERITED = (
    *("workflow", "generation", "trace_id", "files", "schedule", "fork_thread"),
    *("said", "masks", "answered", "posted"),
    *("tags", "terms", "input_start", "sender"),
)
_DUPLICATE_KEY = 11000


class RunReplacements:
    def __init__(self, table: Table, scheduling: RunScheduling, turns: Turns) -> None:
        self._table = table
        self._scheduling = scheduling
        self._turns = turns

    async def begin(self, org: str, run: str, seconds: float) -> bool:
        """Note that a run is about to be replaced. False if it is being erased."""
        change = {"$set": {"replace_at": time.time() + seconds}}
        return await self._table.of(org).update({"_id": run, "erase_at": None}, change) is not None

    async def take_abandoned(self, due: float) -> tuple[str, str] | None:
        """Take over, until `due`, a run of any organisation whose replacement may be half made."""
        found = await self._table.unscoped.find_one_and_update(
            {"replace_at": {"$lte": time.time()}}, {"$set": {"replace_at": due}}, {"org": 1}
        )
        return (found["org"], found["_id"]) if found else None

    async def give_up(self, org: str, run: str, due: float) -> None:
        """Drop the note that `take_abandoned` left, unless someone has begun again since."""
        query = {"_id": run, "replace_at": due}
        await self._table.of(org).update_all(query, {"$unset": {"replace_at": ""}})

    async def create(self, head: Head, job: str | None) -> None:
        """Store the summary of a replacement that has its log. Safe to repeat."""
        org, run, origin = head.state.org, head.state.run, head.state.origin
        assert origin is not None
        assert origin.replaces is not None
        runs = self._table.latest(org)
        earlier = await runs.get({"_id": origin.replaces.run}) or {}
        summary = {name: earlier[name] for name in _INHERITED if name in earlier} | {
            "_id": run,
            "order": in_time_order(),
            "version": origin.version,
            "status": "queued",
            "seq": head.seq,
            **dict.fromkeys(("created_at", "changed_at"), time.time()),
            "replaces": origin.replaces.run,
            **({"bulk_job": job} if job else {}),
            **({"parent": origin.ancestors[-1].run} if origin.ancestors else {}),
            **self._scheduling.initial_fields(org, origin.workflow, bulk=not origin.ancestors),
        }
        if origin.turn and (number := earlier.get("turn") or earlier.get("former_turn")):
            await self._take_turn(org, origin, summary, number)
        else:
            await self._table.of(org).insert(summary)

    async def _take_turn(self, org: str, origin: Origin, summary: Document, number: int) -> None:
        """Move a turn to the replacement in one command, so that no crash leaves a gap."""
        assert origin.turn is not None
        thread = ConversationRef(workflow=origin.workflow, conversation=origin.turn.conversation)
        leaves = UpdateOne(
            {"_id": summary["replaces"], "org": org, "turn": number},
            {
                # As for a fork, erasing the conversation finds it by its `fork_thread`.
                "$set": {"fork_thread": thread.key, "former_turn": number},
                "$unset": {"conversation": "", "turn": ""},
            },
        )
        summary.pop("fork_thread", None)
        while not await self._table.latest(org).count({"_id": summary["_id"]}):
            turn = stamped(org, summary | {"conversation": thread.conversation, "turn": number})
            try:
                await self._table.unscoped.bulk_write([leaves, InsertOne(turn)])
            except BulkWriteError as error:
                if [each["code"] for each in error.details["writeErrors"]] != [_DUPLICATE_KEY]:
                    raise
                # Unless another replica has done this, a new message took the number in between.
                number = await self._turns.next_number(org, thread.workflow, thread.conversation)

    async def end(self, org: str, run: str, by: str, seq: int) -> None:
        """Mark a run as replaced. Only with its log's new length can it be erased again."""
        change = {"$set": {"replaced_by": by, "seq": seq}, "$unset": {"replace_at": ""}}
        await self._table.of(org).update_all({"_id": run, "erased": None}, change)

    async def first_in_line(self, org: str, workflow: str, runs: Sequence[str]) -> list[str]:
        """Of these runs, oldest first, leave out those that must follow another.

        That is all but the first of a schedule or a conversation, and a turn behind one at work.
        """
        fields = dict.fromkeys(("conversation", "turn", "schedule"), 1)
        found = await self._table.latest(org).find({"_id": {"$in": list(runs)}}, fields)
        by_id, taken, first = {each["_id"]: each for each in found}, set[object](), list[str]()
        for run in runs:
            summary = by_id.get(run, {})
            conversation, number = summary.get("conversation"), summary.get("turn")
            line = conversation, summary.get("schedule")
            if any(line) and line in taken:
                continue
            taken.add(line)
            turn = Turn(conversation=conversation, number=number) if conversation else None
            if not (turn and await self._turns.is_behind(org, workflow, turn)):
                first.append(run)
        return first

    async def claim_retry(self, org: str, run: str, job: str, seq: int) -> bool:
        """Count the retry that follows commit `seq` for a job. False if another job has it."""
        query = {"_id": run, "erased": None, "$or": [{"bulk_seq": {"$ne": seq}}, {"bulk_job": job}]}
        change = {"$set": {"bulk_job": job, "bulk_seq": seq}}
        return await self._table.of(org).update(query, change) is not None

    async def drop_retry(self, org: str, run: str, job: str) -> None:
        """Undo `claim_retry`, for a run that was replaced before it could take the retry."""
        change = {"$unset": {"bulk_job": "", "bulk_seq": ""}}
        await self._table.of(org).update_all({"_id": run, "bulk_job": job}, change)

    async def was_retried_by(self, org: str, run: str, job: str) -> bool:
        return bool(await self._table.of(org).count({"_id": run, "bulk_job": job}))

    async def statuses_in_job(self, org: str, job: str) -> dict[RunStatus, int]:
        """Count by status the runs that a job has retried, or made as replacements."""
        figures = {"_id": "$status", "runs": {"$sum": 1}}
        groups = await self._table.latest(org).group({"bulk_job": any_of([job])}, figures)
        return {each["_id"]: each["runs"] for each in groups or ()}
