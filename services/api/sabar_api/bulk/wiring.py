"""Build the components of bulk jobs, once each."""

from functools import cache
from typing import Annotated

from sabar.runtime.hosting.platform import Job, Platform
from sabar.runtime.storage.bulk_jobs import BulkJobs
from sabar_api.bulk.actions import RunActions
from sabar_api.bulk.requests import BulkRequests
from sabar_api.bulk.runner import BulkRunner
from sabar_api.bulk.single_run import LatestRetries
from sabar_api.wiring import _provide, generations, run_control, schedule_runs


@cache
def jobs(platform: Platform) -> BulkJobs:
    return BulkJobs(platform.database)


@cache
def actions(platform: Platform) -> RunActions:
    return RunActions(
        platform.summaries,
        platform.workflows,
        generations(platform),
        schedule_runs(platform),
        platform.replacer,
        platform.signaller,
        platform.settings,
    )


@cache
def requests(platform: Platform) -> BulkRequests:
    return BulkRequests(
        jobs(platform),
        actions(platform),
        platform.summaries,
        platform.workflows,
        generations(platform),
        platform.replacer,
    )


@cache
def runner(platform: Platform) -> BulkRunner:
    return BulkRunner(
        jobs(platform),
        actions(platform),
        platform.summaries,
        platform.workflows,
        platform.replacer,
        platform.settings,
    )


@cache
def latest_retries(platform: Platform) -> LatestRetries:
    control, schedules = run_control(platform), schedule_runs(platform)
    return LatestRetries(platform.summaries, control, schedules, platform.replacer, platform.audit)


def loops(platform: Platform) -> list[Job]:
    return [runner(platform).run, runner(platform).finish_replacements]


TheLatestRetries = Annotated[LatestRetries, _provide(latest_retries)]
TheBulkJobs = Annotated[BulkJobs, _provide(jobs)]
TheBulkRequests = Annotated[BulkRequests, _provide(requests)]
TheBulkRunner = Annotated[BulkRunner, _provide(runner)]
