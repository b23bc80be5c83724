"""Workflows' pauses. They are in the field `pauses` of a workflow's document, and go with it."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sabar.contracts.access import Actor
from sabar.contracts.base import Contract
from sabar.contracts.messages import Command, Origin
from sabar.contracts.pauses import Span
from sabar.runtime.storage.cache import Cache
from sabar.runtime.storage.database import Document, Table

_SPANS_KEPT = 100
_EVER_PAUSED = {"pauses": {"$exists": True}}


class CurrentPause(Contract):
    at: float
    by: Actor
    reason: str | None = None


class StartVersion(Contract):
    """The version on which the runs of earlier ones start, if they have not begun."""

    version: int
    definition: str
    generation: int


class PauseRecord(Contract):
    current: CurrentPause | None = None
    past: tuple[Span, ...] = ()
    """The latest pauses that have ended, oldest first. A run counts them when it is next woken."""
    start_on: StartVersion | None = None


def pauses_in(workflow: Document) -> PauseRecord:
    return PauseRecord.model_validate(workflow.get("pauses", {}))


def pausing_workflows(origin: Origin) -> list[str]:
    """Name the workflows whose pause stops a run: its own, then its ancestors'. Not a draft's."""
    own = [] if origin.version is None else [origin.workflow]
    return own + [each.workflow for each in origin.ancestors if not each.draft]


def pausing_workflows_of_call(command: Command) -> list[str]:
    return [each.workflow for each in command.payers[1 if command.draft else 0 :]]


@dataclass(frozen=True, slots=True)
class OrgPauses:
    """The pauses of an organisation's workflows. One that was never paused has no record."""

    records: Mapping[str, PauseRecord]

    def first_paused(self, workflows: Iterable[str]) -> str | None:
        for name in workflows:
            if (record := self.records.get(name)) and record.current:
                return name
        return None

    def spans(self, workflows: Iterable[str], since: float, now: float) -> list[Span]:
        """List when each of these workflows was paused after `since`. The spans may overlap."""
        spans: list[Span] = []
        for record in filter(None, map(self.records.get, workflows)):
            current = [(record.current.at, now)] if record.current else []
            spans += ((max(a, since), b) for a, b in (*record.past, *current) if b > max(a, since))
        return spans


class Pauses:
    """Pause and resume workflows, and tell cheaply which are paused."""

    def __init__(self, workflows: Table) -> None:
        self._table = workflows
        self.cache = Cache(self._load)

    async def prepare(self) -> None:
        await self._table.unscoped.create_index(
            "org", name="ever_paused", partialFilterExpression=_EVER_PAUSED
        )

    async def of(self, org: str) -> OrgPauses:
        """Give an organisation's pauses, as of up to a second ago."""
        return await self.cache.get(org)

    async def is_paused(self, org: str, workflow: str) -> bool:
        """Whether a workflow is paused, as of up to a second ago."""
        return await self.any_paused(org, (workflow,))

    async def any_paused(self, org: str, workflows: Sequence[str]) -> bool:
        return (await self.cache.get(org)).first_paused(workflows) is not None

    async def begin(self, org: str, name: str, by: Actor, reason: str | None) -> bool:
        """Pause a published workflow. False if it is paused already, or is gone."""
        pause = CurrentPause(at=time.time(), by=by.actor, reason=reason)
        paused = await self._table.of(org).update(
            {"name": name, "published": {"$exists": True}, "pauses.current": None},
            {"$set": {"pauses.current": pause.model_dump(mode="json")}},
        )
        return paused is not None

    async def end(self, workflow: Document, pause: CurrentPause, *, latest: bool) -> bool:
        """End this pause. With `latest`, the runs that have not begun get the published version.

        False if the pause has ended, or the workflow has been published, since it was read.
        """
        published, generation = workflow["published"], workflow.get("generation", 0)
        span = [pause.at, max(time.time(), pause.at)]
        change: Document = {
            "$unset": {"pauses.current": ""},
            "$push": {"pauses.past": {"$each": [span], "$slice": -_SPANS_KEPT}},
        }
        if latest:
            start_on = StartVersion.model_validate(published | {"generation": generation})
            change["$set"] = {"pauses.start_on": start_on.model_dump()}
        same = {"_id": workflow["_id"], "pauses.current.at": pause.at}
        same["published.version"] = published["version"]
        return await self._table.of(workflow["org"]).update(same, change) is not None

    async def _load(self, org: str) -> OrgPauses:
        found = await self._table.of(org).find(_EVER_PAUSED, {"name": 1, "pauses": 1})
        return OrgPauses({each["name"]: pauses_in(each) for each in found})
