"""Read a search for runs from a request's query, and say what it may have missed."""

from collections.abc import Iterable

from pydantic import ConfigDict, Field

from sabar.contracts.run_filters import RunFilter, SearchGap, SearchNote
from sabar_api.routing import PAGE_SIZE

_NOTES: dict[SearchGap, str] = {
    "unindexed": "Some runs are still being indexed, and their words and tags cannot be found "
    "yet. Search again later",
    "withheld": "The input of some runs is not searched, because a mask could not be applied to "
    "it beforehand. Find them by workflow, time or conversation",
    "masked": "Values that a workflow masks are not searched, and are left out of its tags",
    "cut": "Some inputs are searched only in part: their first 300 different words, within "
    "10,000 characters and 1,000 values. Short values come first",
}


class FilterQuery(RunFilter):
    model_config = ConfigDict(extra="ignore")


class ListQuery(FilterQuery):
    cursor: str | None = None
    """The `next` of the previous page"""
    limit: int = Field(PAGE_SIZE, ge=1, le=500)


def notes_on(gaps: Iterable[SearchGap]) -> list[SearchNote]:
    return [SearchNote(code=gap, message=_NOTES[gap]) for gap in gaps]
