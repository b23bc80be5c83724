"""What `run_failed` triggers remember: the causes they have told of, and the runs they started."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from pymongo import IndexModel
from pymongo.errors import DuplicateKeyError

from sabar.runtime.storage.database import Database
from sabar.runtime.storage.summaries.erasure import ErasureMarks

_KEPT = timedelta(days=1)
"""Past a period's end, so that a failure which is delivered late still finds it."""


class FailureReports:
    """Holds ids only. A report is a run, whose input quotes the run that failed."""

    def __init__(self, database: Database, marks: ErasureMarks) -> None:
        self._reports = database.table("failure_reports")
        self._causes = database.table("failure_causes")
        self._marks = marks

    async def prepare(self) -> None:
        await self._reports.unscoped.create_index("failed")
        await self._causes.unscoped.create_indexes(
            [IndexModel(["expires_at"], expireAfterSeconds=0)]
        )

    async def take_period(
        self, org: str, cause: str, report: str, at: float, seconds: float
    ) -> bool:
        """Begin a period for a cause. False if another failure's period covers this time."""
        causes, expiry = self._causes.of(org), datetime.fromtimestamp(at + seconds, UTC) + _KEPT
        # The period is not stored, so that an edit of the trigger applies at once.
        free = {"$or": [{"report": report}, {"at": {"$lte": at - seconds}}]}
        taken = {"$set": {"report": report, "at": at, "expires_at": expiry}}
        query = {"_id": f"{org}/{cause}"} | free
        try:
            await causes.update(query, taken, upsert=True)
        except DuplicateKeyError:
            # Another replica may have stored this very report just now.
            return bool(await causes.count(query))
        return True

    async def note(self, org: str, failed: str, report: str) -> None:
        await self._reports.of(org).insert({"_id": report, "failed": failed})

    async def erase(self, org: str, runs: Sequence[str]) -> None:
        """Have the reports of these runs erased too, each once it has ended."""
        reports, query = self._reports.of(org), {"failed": {"$in": list(runs)}}
        if found := await reports.distinct("_id", query):
            await self._marks.mark(org, found)
            await reports.delete({"_id": {"$in": found}})
