"""Pause and resume a workflow for a caller of the API."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from pydantic import StrictBool, StringConstraints

from sabar.contracts import subjects
from sabar.contracts.access import Principal
from sabar.contracts.base import UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import BacklogGrew
from sabar.contracts.pauses import PauseStatus
from sabar.runtime.hosting.caches import Caches
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.cache import FRESH_SECONDS
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.first_release import FirstRelease
from sabar.runtime.storage.pauses import pauses_in
from sabar.runtime.storage.summaries.scheduling import RunScheduling
from sabar.runtime.storage.workflows import Workflows

_SETTLE_SECONDS = FRESH_SECONDS + 0.1
"""After this, no replica has an older answer in its cache, even if it missed the hint."""


class NewPause(UserInput):
    reason: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)] | None = None
    """Shown with the pause, and kept in the audit log."""


class Resumption(UserInput):
    latest: StrictBool = True
    """Start the runs that have not begun on the published version, and not on their own."""


@dataclass(frozen=True)
class WorkflowPauses:
    workflows: Workflows
    scheduling: RunScheduling
    first_release: FirstRelease
    audit: Audit
    caches: Caches
    bus: Bus

    async def pause(self, caller: Principal, name: str, new: NewPause) -> Document:
        """Pause a workflow, and give it once no write of its runs can begin any more."""
        org, reason = caller.org, new.reason or None
        if "published" not in await self._get(org, name):
            message = f"The workflow '{name}' is only a draft, so it has nothing to pause"
            raise SabarError("not_published", message)
        if self.first_release.may_be_running:
            raise SabarError(
                "conflict",
                "Sabar has just been upgraded, and a replica of the first release would ignore a "
                "pause. Try again once the time for replacing them is over "
                "(SABAR_UPGRADE_WAIT_SECONDS)",
            )
        details = {"reason": reason} if reason else {}
        async with self.audit.recording(org, caller, "workflow.paused", name, details) as entry:
            entry.changed = await self.workflows.pauses.begin(org, name, caller, reason)
        await self.caches.announce_change()
        # A repeated request waits too, as the first may not have been answered yet.
        await asyncio.sleep(_SETTLE_SECONDS)
        workflow = await self._get(org, name)
        if pauses_in(workflow).current is None:
            raise SabarError("conflict", f"Someone has just resumed the workflow '{name}'")
        return workflow

    async def resume(self, caller: Principal, name: str, how: Resumption) -> Document:
        org, workflow = caller.org, await self._get(caller.org, name)
        if (pause := pauses_in(workflow).current) is None:
            return workflow
        details = {"latest": how.latest, "version": workflow["published"]["version"]}
        async with self.audit.recording(org, caller, "workflow.resumed", name, details) as entry:
            entry.changed = await self.workflows.pauses.end(workflow, pause, latest=how.latest)
        await self.caches.announce_change()
        await self.bus.hint(subjects.BACKLOG, BacklogGrew(org=org, workflow=name))
        workflow = await self._get(org, name)
        if not entry.changed and pauses_in(workflow).current:
            message = f"The workflow '{name}' was published or paused again meanwhile. Try again"
            raise SabarError("conflict", message)
        return workflow

    async def status_of(self, workflow: Document) -> PauseStatus | None:
        if (pause := pauses_in(workflow).current) is None:
            return None
        queued, begun = await self.scheduling.count_unfinished(
            workflow["org"], workflow["name"], workflow.get("generation", 0)
        )
        counts = {"queued_runs": queued, "begun_runs": begun}
        return PauseStatus.model_validate(dict(pause) | counts)

    async def _get(self, org: str, name: str) -> Document:
        return await self.workflows.get(org, name, {"draft": 0})
