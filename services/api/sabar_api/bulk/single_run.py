"""Retry one run on the published version."""

from pydantic import ConfigDict, StrictBool

from sabar.contracts.access import Principal
from sabar.contracts.base import UserInput
from sabar.runtime.runs.replacements.checks import check_summary
from sabar.runtime.runs.replacements.replacer import Replacer
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.summaries import Summaries
from sabar_api.run_control import RunControl
from sabar_api.schedules import ScheduleTurns


class RetryOptions(UserInput):
    # The first release ignored this route's body, so a program may send any.
    model_config = ConfigDict(extra="ignore")

    latest: StrictBool = False
    """Go on with the published version, in a new run that replaces this one."""


class LatestRetries:
    def __init__(
        self,
        summaries: Summaries,
        control: RunControl,
        schedules: ScheduleTurns,
        replacer: Replacer,
        audit: Audit,
    ) -> None:
        self._summaries = summaries
        self._control = control
        self._schedules = schedules
        self._replacer = replacer
        self._audit = audit

    async def replace(self, caller: Principal, run: str) -> str:
        """Give the id of the run that goes on for a failed one."""
        org, replacer = caller.org, self._replacer
        summary = await self._summaries.get(org, run)
        replacer.refuse_during_upgrade()
        failed = await replacer.checks.read(org, run)
        await self._control.check_retry(failed.head, summary.workflow)
        check_summary(summary)
        release = await replacer.checks.published(org, summary.workflow)
        details = {"workflow": release.name, "version": release.version}
        async with self._audit.recording(org, caller, "run.replaced", run, details) as entry:
            by = await replacer.replace(failed, release, before=self._schedules.claim_for_retry)
            entry.details = details | {"by": by}
        return by
