"""The routes that fork a run and compare two."""

import asyncio
from typing import Annotated

from fastapi import Header, Request, Response

from sabar.contracts.forks import Comparison, ForkPreview
from sabar.contracts.pages import Page
from sabar.contracts.runs import Run, RunSummary
from sabar.engine.forks.preview import preview
from sabar.runtime.runs.forks import ForkRequest
from sabar.runtime.runs.waiter import DEFAULT_WAIT_SECONDS
from sabar.runtime.security.rate_limits import buckets_of
from sabar.runtime.storage.summaries import new_run_id
from sabar_api.fork_planner import NewFork
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, api_router
from sabar_api.run_response import run_response
from sabar_api.runs import MAY_BE_PENDING
from sabar_api.wiring import (
    TheForkPlanner,
    TheForks,
    TheRates,
    TheRunReader,
    TheSummaries,
    TheWaiter,
)

router = api_router("runs")


@router.post("/runs/{run_id}/fork", response_model=Run, responses=MAY_BE_PENDING)
async def fork_run(
    fork_planner: TheForkPlanner,
    forks: TheForks,
    rates: TheRates,
    run_reader: TheRunReader,
    waiter: TheWaiter,
    caller: Caller,
    run_id: str,
    new: NewFork,
    request: Request,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Response:
    """Start a new run that reuses the steps before a node, and calls nothing for them."""
    release, cut, fork = await fork_planner.plan(caller.org, run_id, new)
    source = cut.past.origin
    await rates.take(buckets_of(release, source.trigger, caller.id))
    run = new_run_id(caller.org, run_id, idempotency_key) if idempotency_key else new_run_id()
    traceparent = request.headers.get("traceparent")
    await forks.start(ForkRequest(release, run, source, fork, caller.actor, traceparent))
    if seconds := DEFAULT_WAIT_SECONDS if new.wait is True else new.wait:
        await waiter.wait_for(caller.org, run, seconds)
    view = await run_reader.view_after_start(caller.org, run)
    return run_response(view, 200 if view.ended_at else 202)


@router.post("/runs/{run_id}/fork/preview")
async def preview_fork(
    fork_planner: TheForkPlanner, caller: Caller, run_id: str, new: NewFork
) -> ForkPreview:
    """Say what a fork would reuse, and the writes that it could make. Nothing starts."""
    _, cut, _ = await fork_planner.plan(caller.org, run_id, new)
    return await asyncio.to_thread(preview, cut, new.state or {})


@router.get("/runs/{run_id}/forks")
async def list_forks(
    summaries: TheSummaries,
    caller: Caller,
    run_id: str,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[RunSummary]:
    """List a run's forks, newest first."""
    await summaries.get(caller.org, run_id)
    return await summaries.forks_of(caller.org, run_id, cursor or None, limit)


@router.get("/runs/{run_id}/compare/{other_id}")
async def compare_runs(
    run_reader: TheRunReader, caller: Caller, run_id: str, other_id: str
) -> Comparison:
    """Compare any two runs, step by step. Steps are matched by their ids."""
    return await run_reader.compare(caller.org, run_id, other_id)
