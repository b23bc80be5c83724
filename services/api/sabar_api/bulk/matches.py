"""Find the runs that a bulk job is about: those that its filter matched when it was asked for."""

from datetime import UTC, datetime

from sabar.contracts.failures import SabarError
from sabar.contracts.run_filters import RunFilter
from sabar.contracts.runs import RunStatus, RunSummary
from sabar.runtime.storage.bulk_jobs import StoredJob
from sabar.runtime.storage.summaries import Summaries

_UNFINISHED: tuple[RunStatus, ...] = ("queued", "running", "waiting")


def searches_of(job: StoredJob) -> list[RunFilter]:
    """One search for each status that the action applies to. None finds a later run."""
    asked, wanted = datetime.fromtimestamp(job.created_at, UTC), job.filter
    usual = ("failed",) if job.action == "retry" else _UNFINISHED
    until = min(wanted.until or asked, asked)
    statuses = (wanted.status,) if wanted.status else usual
    return [wanted.model_copy(update={"status": each, "until": until}) for each in statuses]


def listing_searches(job: StoredJob) -> list[RunFilter]:
    """A run can go from waiting to running between two searches, so those are read twice."""
    searches = searches_of(job)
    return searches + searches[1:2]


async def count_matches(summaries: Summaries, job: StoredJob) -> int:
    search, first = summaries.search, job.first_generation
    if "unindexed" in await search.gaps(job.org, job.filter, first):
        raise SabarError(
            "conflict",
            "Some runs are still being indexed, so words and tags would miss them. Try again "
            "later, or choose the runs by workflow, time and error",
        )
    return sum([await search.count(job.org, each, first) for each in searches_of(job)])


async def page_of_matches(
    summaries: Summaries, job: StoredJob, search: RunFilter, after: str | None, limit: int
) -> tuple[list[RunSummary], str | None]:
    page = await summaries.search.page(job.org, search, after, limit, job.first_generation)
    runs = [run for run in page.items if not failed_later(job, run.ended_at)]
    return runs, page.next


def failed_later(job: StoredJob, ended_at: datetime | None) -> bool:
    return ended_at is not None and ended_at.timestamp() > job.created_at
