"""Turn a request for a bulk action into a job, or into its preview."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress

from sabar.contracts.access import Principal
from sabar.contracts.bulk import BulkJobDetails, BulkPreview, BulkRequest, SkipReason
from sabar.contracts.failures import SabarError
from sabar.contracts.forks import ForkNotice
from sabar.contracts.replacements import SkipCode, Skipped
from sabar.contracts.runs import RunSummary
from sabar.runtime.runs.replacements.replacer import Replacer
from sabar.runtime.storage.bulk_jobs import BulkJobs, FixedVersion, StoredJob
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.workflows import Workflows
from sabar_api.bulk.actions import NotYet, RunActions
from sabar_api.bulk.matches import count_matches, page_of_matches, searches_of
from sabar_api.generations import Generations

_SAMPLE = 200
_CHECKED_AT_ONCE = 10
_PREVIEW_SECONDS = 10
_VERSION_FIELDS = dict.fromkeys(
    ("name", "generation", "published.version", "published.definition"), 1
)


def _kept_notice(node: str) -> ForkNotice:
    message = f"The published version changes '{node}', whose earlier result is kept all the same"
    return ForkNotice(kind="changed", node=node, message=message)


class BulkRequests:
    def __init__(
        self,
        jobs: BulkJobs,
        actions: RunActions,
        summaries: Summaries,
        workflows: Workflows,
        generations: Generations,
        replacer: Replacer,
    ) -> None:
        self._jobs = jobs
        self._actions = actions
        self._summaries = summaries
        self._workflows = workflows
        self._generations = generations
        self._replacer = replacer

    async def job_for(self, caller: Principal, asked: BulkRequest, id_: str) -> StoredJob:
        """Fix the time, and with `latest` the versions. Nothing is stored yet."""
        org, name = caller.org, asked.filter.workflow
        if not caller.reaches(name or ""):
            raise SabarError("forbidden", "This key may only act on its own workflows: name one")
        if asked.latest:
            self._replacer.refuse_during_upgrade()
        versions = await self._published(org, name) if asked.latest or name else []
        if asked.latest and name and not versions:
            # Raises, and says whether it is missing or only a draft.
            await self._workflows.release(await self._workflows.get(org, name))
        own = versions[0] if name and versions else None
        job = StoredJob(
            id=id_,
            org=org,
            action=asked.action,
            filter=asked.filter,
            latest=asked.latest,
            generation=own.generation if own else 0,
            first_generation=await self._generations.first_visible(caller, name),
            versions=tuple(versions) if asked.latest else (),
            version=own.version if own and asked.latest else None,
            created_by=caller.actor,
            created_at=time.time(),
            matched=0,
        )
        return job.model_copy(update={"matched": await count_matches(self._summaries, job)})

    async def visible(self, caller: Principal, id_: str) -> StoredJob:
        job = await self._jobs.get(caller.org, id_)
        name = job.filter.workflow or ""
        first = await self._generations.first_visible(caller, name)
        if not caller.reaches(name) or job.generation < first:
            raise SabarError("not_found", f"There is no bulk job '{id_}'")
        return job

    async def details(self, job: StoredJob) -> BulkJobDetails:
        reasons = await self._jobs.reasons(job) if job.skipped else ()
        outcomes = await self._summaries.replacements.statuses_in_job(job.org, job.id)
        return BulkJobDetails(**dict(job.view), reasons=reasons, outcomes=outcomes)

    async def preview(self, job: StoredJob) -> BulkPreview:
        """Check the newest matches, as many as a few seconds allow."""
        deadline = time.monotonic() + _PREVIEW_SECONDS
        sample, examined = await self._sample(job, deadline), 0
        found = defaultdict[tuple[SkipCode, str], list[str]](list)
        kept = set[str]()

        async def check(run: RunSummary) -> None:
            try:
                with suppress(NotYet):
                    kept.update(await self._actions.check(job, run))
            except Skipped as why:
                found[why.reason, why.cause].append(run.id)

        while examined < len(sample) and not (examined and time.monotonic() > deadline):
            some = sample[examined : examined + _CHECKED_AT_ONCE]
            await asyncio.gather(*map(check, some))
            examined += len(some)
        reasons = [
            SkipReason(code=code, message=message, count=len(runs), example=min(runs))
            for (code, message), runs in found.items()
        ]
        names = sorted({run.workflow for run in sample})
        return BulkPreview(
            matched=max(job.matched, examined),
            examined=examined,
            notices=tuple(map(_kept_notice, sorted(kept))),
            skipped=sum(each.count for each in reasons),
            reasons=tuple(sorted(reasons, key=lambda each: (-each.count, each.message))),
            versions={
                each.workflow: each.version for each in job.versions if each.workflow in names
            },
            paused=tuple(
                [name for name in names if await self._workflows.is_paused(job.org, name)]
            ),
        )

    async def _sample(self, job: StoredJob, deadline: float) -> list[RunSummary]:
        sample: dict[str, RunSummary] = {}
        for search in searches_of(job):
            cursor = None
            while len(sample) < _SAMPLE and time.monotonic() < deadline:
                runs, cursor = await page_of_matches(
                    self._summaries, job, search, cursor, _SAMPLE - len(sample)
                )
                sample |= {run.id: run for run in runs}
                if cursor is None:
                    break
        return list(sample.values())

    async def _published(self, org: str, name: str | None) -> list[FixedVersion]:
        query: Document = {"published": {"$exists": True}} | ({"name": name} if name else {})
        found = await self._workflows.table.of(org).find(query, _VERSION_FIELDS)
        return [
            FixedVersion(workflow=e["name"], generation=e.get("generation", 0), **e["published"])
            for e in found
        ]
