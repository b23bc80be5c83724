"""The routes that start, read, cancel and retry runs."""

import asyncio
from typing import Annotated

from fastapi import Header, Query, Request, Response

from sabar.contracts.base import Json
from sabar.contracts.pages import Page
from sabar.contracts.run_filters import FailureGroups, FoundRuns
from sabar.contracts.runs import Run, StepView
from sabar_api.bulk.single_run import RetryOptions
from sabar_api.routing import Caller, Cursor, Later, api_router, intake_of
from sabar_api.run_launcher import NewRun
from sabar_api.run_reader import RunOrigin
from sabar_api.run_response import run_response
from sabar_api.run_search import FilterQuery, ListQuery, notes_on
from sabar_api.wiring import (
    TheGenerations,
    TheLatestRetries,
    TheRunControl,
    TheRunLauncher,
    TheRunReader,
    TheSummaries,
)

router = api_router("runs")

MAY_BE_PENDING: dict[int | str, dict[str, Json]] = {
    202: {"model": Run, "description": "Stored, and still to happen"}
}
"""The `responses` of a route that may answer before its run has done what was asked."""


@router.post("/workflows/{name}/runs", response_model=Run, responses=MAY_BE_PENDING)
async def create_run(
    run_launcher: TheRunLauncher,
    run_reader: TheRunReader,
    caller: Caller,
    name: str,
    request: Request,
    new: NewRun = NewRun(),  # noqa: B008 (it is frozen)
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Response:
    intake, traceparent = intake_of(request), request.headers.get("traceparent")
    launched = await run_launcher.launch(
        caller, name, new, traceparent, idempotency_key, intake.reading
    )

    async def answer() -> Response:
        if launched.wait:
            await launched.wait()
        with intake.reading():
            view = await run_reader.view_after_start(caller.org, launched.run)
            return run_response(view, 200 if view.ended_at else 202)

    return Later(answer) if launched.wait else await answer()


@router.get("/runs")
async def list_runs(
    generations: TheGenerations,
    summaries: TheSummaries,
    caller: Caller,
    query: Annotated[ListQuery, Query()],
) -> FoundRuns:
    """List the runs that meet every condition, newest first.

    A search that takes over 2 seconds gives what it has, with a `next` that goes on from there.
    """
    first, search = await generations.first_visible(caller, query.workflow), summaries.search
    page, gaps = await asyncio.gather(
        search.page(caller.org, query, query.cursor, query.limit, first),
        search.gaps(caller.org, query, first),
    )
    return FoundRuns(items=page.items, next=page.next, notes=notes_on(gaps))


@router.get("/runs/failures")
async def group_failures(
    generations: TheGenerations,
    summaries: TheSummaries,
    caller: Caller,
    query: Annotated[FilterQuery, Query()],
) -> FailureGroups:
    """Group the failed runs that meet every condition by workflow, error code and node."""
    first, search = await generations.first_visible(caller, query.workflow), summaries.search
    groups, gaps = await asyncio.gather(
        search.failures(caller.org, query, first), search.gaps(caller.org, query, first)
    )
    return groups.model_copy(update={"notes": notes_on(gaps)})


@router.get("/runs/{run_id}", response_model=Run)
async def get_run(run_reader: TheRunReader, caller: Caller, run_id: str) -> Response:
    return run_response(await run_reader.view(caller.org, run_id))


@router.get("/runs/{run_id}/steps")
async def list_steps(
    run_reader: TheRunReader,
    caller: Caller,
    run_id: str,
    cursor: Annotated[Cursor, Query(pattern=r"^\d{0,9}$")] = None,
    limit: Annotated[int | None, Query(ge=1)] = None,
) -> Page[StepView]:
    """List the steps in the order that they began, each with its model and tool calls.

    A page holds as many as fit in 32 MB, and at most `limit`.
    """
    return await run_reader.steps(caller.org, run_id, int(cursor or 0), limit)


@router.get("/runs/{run_id}/origin")
async def get_origin(run_reader: TheRunReader, caller: Caller, run_id: str) -> RunOrigin:
    """Give what a run started from: a version, or a draft that may have changed since."""
    return await run_reader.origin(caller.org, run_id)


@router.post("/runs/{run_id}/cancel", response_model=Run, responses=MAY_BE_PENDING)
async def cancel_run(run_control: TheRunControl, caller: Caller, run_id: str) -> Response:
    """Stop a run. A write that has already begun is left to finish."""
    view, done = await run_control.cancel(caller.org, run_id)
    return run_response(view, 200 if done else 202)


@router.post("/runs/{run_id}/retry", response_model=Run, responses=MAY_BE_PENDING)
async def retry_run(
    run_control: TheRunControl,
    latest_retries: TheLatestRetries,
    run_reader: TheRunReader,
    caller: Caller,
    run_id: str,
    options: RetryOptions = RetryOptions(),  # noqa: B008 (it is frozen)
) -> Response:
    """Go on from the failed step. Nothing that finished runs again.

    With `latest`, the answer is the run that replaces this one, on the published version.
    """
    if options.latest:
        replacement = await latest_retries.replace(caller, run_id)
        view = await run_reader.view_after_start(caller.org, replacement)
        return run_response(view, 200 if view.ended_at else 202)
    view, done = await run_control.retry(caller.org, run_id)
    return run_response(view, 200 if done else 202)
