"""The routes that start, follow and stop bulk jobs."""

import hashlib
import secrets
from typing import Annotated

from fastapi import Header, Request, Response

from sabar.contracts.bulk import BulkJob, BulkJobDetails, BulkPreview, BulkRequest, SkippedRun
from sabar.contracts.pages import Page
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, api_router
from sabar_api.wiring import TheAudit, TheBulkJobs, TheBulkRequests, TheBulkRunner, TheGenerations

router = api_router("runs")


@router.post(
    "/runs/bulk",
    status_code=202,
    responses={200: {"model": BulkPreview, "description": "The preview of a `dry_run`"}},
)
async def start_bulk_job(
    requests: TheBulkRequests,
    jobs: TheBulkJobs,
    runner: TheBulkRunner,
    audit: TheAudit,
    caller: Caller,
    asked: BulkRequest,
    request: Request,
    response: Response,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> BulkJobDetails | BulkPreview:
    """Cancel or retry every run that a filter matches now, or with `dry_run` preview that."""
    # From the body as it was sent, since an age such as `2h` is another time at each reading.
    identity = caller.org, caller.id, idempotency_key or secrets.token_hex(), await request.body()
    id_ = f"job_{hashlib.sha256(repr(identity).encode()).hexdigest()[:24]}"
    if asked.dry_run:
        response.status_code = 200
        return await requests.preview(await requests.job_for(caller, asked, id_))
    if not await jobs.find(caller.org, id_):
        job = await requests.job_for(caller, asked, id_)
        details = job.view.model_dump(mode="json", include={"action", "latest", "matched"})
        details["filter"] = asked.filter.model_dump(mode="json", exclude_defaults=True)
        async with audit.recording(caller.org, caller, "bulk.started", id_, details) as entry:
            entry.changed = await jobs.create(job)
        runner.notice()
    return await requests.details(await requests.visible(caller, id_))


@router.get("/bulk-jobs")
async def list_bulk_jobs(
    jobs: TheBulkJobs,
    generations: TheGenerations,
    caller: Caller,
    workflow: str | None = None,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[BulkJob]:
    """List the bulk jobs of the last 30 days, newest first."""
    first = await generations.first_visible(caller, workflow)
    return await jobs.page(caller.org, workflow, first, cursor or None, limit)


@router.get("/bulk-jobs/{job_id}")
async def get_bulk_job(requests: TheBulkRequests, caller: Caller, job_id: str) -> BulkJobDetails:
    return await requests.details(await requests.visible(caller, job_id))


@router.get("/bulk-jobs/{job_id}/skipped")
async def list_skipped_runs(
    requests: TheBulkRequests,
    jobs: TheBulkJobs,
    caller: Caller,
    job_id: str,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[SkippedRun]:
    """List the runs that a job has left as they were, oldest first, each with the reason."""
    return await jobs.skipped(await requests.visible(caller, job_id), cursor or None, limit)


@router.post("/bulk-jobs/{job_id}/stop")
async def stop_bulk_job(
    requests: TheBulkRequests, jobs: TheBulkJobs, audit: TheAudit, caller: Caller, job_id: str
) -> BulkJobDetails:
    """Stop a job after its current batch. The runs that it has already retried go on."""
    if (await requests.visible(caller, job_id)).status == "running":
        async with audit.recording(caller.org, caller, "bulk.stopped", job_id) as entry:
            entry.changed = await jobs.ask_to_stop(caller.org, job_id)
    return await requests.details(await requests.visible(caller, job_id))
