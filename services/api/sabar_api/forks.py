"""Forking a run, and comparing two."""

import asyncio
from typing import Annotated

from fastapi import Header, Request, Response
from pydantic import Field, StrictBool

from sabar.contracts.access import Principal
from sabar.contracts.base import Duration, Json, UserInput
from sabar.contracts.facts import Fact
from sabar.contracts.failures import SabarError
from sabar.contracts.forks import Comparison, Fork, ForkPreview
from sabar.contracts.pages import Page
from sabar.contracts.runs import Run, RunSummary, StepView
from sabar.contracts.workflow import Workflow
from sabar.engine.forks.comparison import compare
from sabar.engine.forks.compatibility import check_fit
from sabar.engine.forks.cut import Cut
from sabar.engine.forks.inheritance import fork_at
from sabar.engine.forks.preview import preview
from sabar.engine.forks.source_run import SourceRun
from sabar.engine.forks.step_details import StepDetails, read_details
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.forks import ForkRequest, start_fork
from sabar.runtime.runs.start import DEFAULT_WAIT_SECONDS, wait_for
from sabar.runtime.security.rate_limits import buckets_of
from sabar.runtime.storage.summaries import new_run_id
from sabar.runtime.storage.workflows import Release
from sabar_api.drafts import Drafts
from sabar_api.generations import refuse_if_deleted
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, ThePlatform, api_router
from sabar_api.runs import UNFINISHED, get_run

router = api_router("runs")


class NewFork(UserInput):
    from_node: Annotated[str, Field(min_length=1, max_length=1000)]
    """The first node to run again or, inside a split or loop, one step such as `send[3]`."""
    state: dict[str, Json] | None = None
    """Values to set in the state there. The others stay."""
    draft: bool = False
    """Go on with the current draft in place of the run's own version."""
    wait: StrictBool | Annotated[Duration, Field(le=3600)] = False
    """Answer once the fork has ended, or after this long (60 seconds for `true`)."""


@router.post("/runs/{run_id}/fork", responses=UNFINISHED)
async def fork_run(
    platform: ThePlatform,
    caller: Caller,
    run_id: str,
    new: NewFork,
    request: Request,
    response: Response,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Run:
    """Start a new run that reuses the steps before a node, and calls nothing for them."""
    release, cut, fork = await _prepared(platform, caller, run_id, new)
    source = cut.past.origin
    await platform.rates.take(buckets_of(release, source.trigger, caller.id))
    run = new_run_id(caller.org, run_id, idempotency_key) if idempotency_key else new_run_id()
    traceparent = request.headers.get("traceparent")
    await start_fork(platform, ForkRequest(release, run, source, fork, caller.actor, traceparent))
    if seconds := DEFAULT_WAIT_SECONDS if new.wait is True else new.wait:
        await wait_for(platform, caller.org, run, seconds)
    view = await get_run(platform, caller, run)
    response.status_code = 200 if view.ended_at else 202
    return view


@router.post("/runs/{run_id}/fork/preview")
async def preview_fork(
    platform: ThePlatform, caller: Caller, run_id: str, new: NewFork
) -> ForkPreview:
    """What that fork would reuse, and the writes that it could make. Nothing starts."""
    _, cut, _ = await _prepared(platform, caller, run_id, new)
    return await asyncio.to_thread(preview, cut, new.state or {})


@router.get("/runs/{run_id}/forks")
async def list_forks(
    platform: ThePlatform,
    caller: Caller,
    run_id: str,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[RunSummary]:
    """Newest first."""
    await platform.summaries.get(caller.org, run_id)
    return await platform.summaries.forks_of(caller.org, run_id, cursor or None, limit)


@router.get("/runs/{run_id}/compare/{other_id}")
async def compare_runs(
    platform: ThePlatform, caller: Caller, run_id: str, other_id: str
) -> Comparison:
    """Any two runs, step by step. Steps are matched by their ids."""
    left, right = [await platform.summaries.get(caller.org, id_) for id_ in (run_id, other_id)]
    ours, our_details = await _detailed_steps(platform, caller.org, run_id)
    theirs, their_details = await _detailed_steps(platform, caller.org, other_id)
    steps = await asyncio.to_thread(compare, ours, theirs, our_details, their_details)
    return Comparison(left=left, right=right, steps=steps)


async def _facts(platform: Platform, org: str, run_id: str) -> list[Fact]:
    return [fact async for commit in platform.log.read(org, run_id) for fact in commit.facts]


async def _detailed_steps(
    platform: Platform, org: str, run_id: str
) -> tuple[list[StepView], dict[str, StepDetails]]:
    facts, workflow = await _facts(platform, org, run_id), None
    if origin := next((fact.origin for fact in facts if fact.kind == "run_started"), None):
        source = await platform.workflows.source(org, origin.definition)
        workflow = Workflow.model_validate_json(source)
    return await asyncio.to_thread(read_details, RunState(org, run_id), facts, workflow)


async def _prepared(
    platform: Platform, caller: Principal, run_id: str, new: NewFork
) -> tuple[Release, Cut, Fork]:
    org, drafts = caller.org, Drafts(platform)
    summary = await platform.summaries.get(org, run_id)
    document = await drafts.get(org, summary.workflow)
    await refuse_if_deleted(platform, org, summary.workflow, run_id)
    facts = await _facts(platform, org, run_id)
    if not any(fact.kind == "run_started" for fact in facts):
        raise SabarError("conflict", "The run has not begun, so it has no step to fork from")
    # A long log takes seconds, which the runs that share this process must not wait for.
    past = await asyncio.to_thread(SourceRun, RunState(org, run_id), facts)
    origin = past.origin
    source = await platform.workflows.plan(org, origin.definition)
    release = Release(
        org, origin.workflow, origin.version, origin.definition, source, origin.generation
    )
    if new.draft:
        release, _ = await drafts.frozen(document)

    def cut_out() -> tuple[Release, Cut, Fork]:
        cut = Cut(past, source, release.plan, new.from_node)
        check_fit(cut)
        fork = fork_at(cut, new.state or {})
        if len(fork.model_dump_json().encode()) > platform.settings.max_fork_bytes:
            raise platform.settings.exceeded("max_fork_bytes", "What the fork would reuse")
        return release, cut, fork

    return await asyncio.to_thread(cut_out)
