"""Apply workflows' pauses to runs, each time that a run has a message.

Pausing and resuming write to no run. One that meets a pause joins a backlog, which admission
serves once the workflow is resumed.
"""

import secrets
from dataclasses import dataclass
from functools import partial

from sabar.contracts import messages as m
from sabar.contracts.failures import Failure, SabarError
from sabar.contracts.pauses import Span
from sabar.engine.definition.plan import Plan
from sabar.engine.machine.pauses import PauseNews
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting.heavy_work import computed
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.storage.cache import FRESH_SECONDS
from sabar.runtime.storage.pauses import OrgPauses, StartVersion, pausing_workflows
from sabar.runtime.storage.run_log import Head
from sabar.runtime.storage.summaries.scheduling import RunScheduling, backlog_of, parts_of
from sabar.runtime.storage.workflows import Workflows


@dataclass(frozen=True)
class HeldStart:
    """A run that may not begin, as a workflow is paused."""

    origin: m.Origin
    paused_by: str
    is_behind: bool = False
    """It is a turn that the end of another will wake."""


def news_for(state: RunState, pauses: OrgPauses, now: float) -> PauseNews | None:
    """Tell a run that is under way of its pauses. None if it has never had one."""
    if state.origin is None or state.ended:
        return None
    workflows = pausing_workflows(state.origin)
    paused = pauses.first_paused(workflows)
    if state.pause and state.pause.workflow not in pauses.records:
        paused = state.pause.workflow  # It has been deleted, and a cancel is on its way.
    spans = pauses.spans(workflows, state.retried_at or state.started_at or now, now)
    return PauseNews(paused, spans) if paused or spans or state.pause else None


def news_for_retry(state: RunState, pauses: OrgPauses) -> PauseNews | None:
    """Pause a run that is retried, or a replacement that begins, before any step advances."""
    if state.status == "running" or state.origin is None:
        return None
    paused = pauses.first_paused(pausing_workflows(state.origin))
    return PauseNews(paused) if paused else None


def wait_before_start(origin: m.Origin, pauses: OrgPauses, now: float) -> Span | None:
    """How long a child run has waited to begin since it met a pause, its turn included."""
    if not (origin.ancestors and (called_at := origin.ancestors[-1].called_at)):
        return None
    # A replica may have held it back just after the resume.
    spans = pauses.spans(pausing_workflows(origin), called_at - FRESH_SECONDS, now)
    return (max(min(spans)[0], called_at), now) if spans else None


class PauseGate:
    def __init__(
        self, workflows: Workflows, scheduling: RunScheduling, signaller: Signaller
    ) -> None:
        self._workflows = workflows
        self._scheduling = scheduling
        self._signaller = signaller

    async def is_closed(self, backlog: str) -> bool:
        """Whether a backlog's runs must stay in it."""
        org, workflow, above = parts_of(backlog)
        pauses = await self._workflows.pauses.of(org)
        # If the workflow above them has been deleted, they stay until they are cancelled.
        is_deleted = above is not None and above not in pauses.records
        return is_deleted or pauses.first_paused((above or workflow,)) is not None

    async def hold(self, head: Head, held: HeldStart) -> None:
        """Put a run that has not begun in its backlog, and tell its parent that it waits."""
        org, run, origin = head.state.org, head.state.run, held.origin
        if held.is_behind:
            await self._scheduling.hold_turn(org, run, origin.workflow)
        else:
            backlog = backlog_of(org, origin.workflow, held.paused_by)
            await self._scheduling.hold_start(org, run, head.seq, backlog)
        for parent in origin.ancestors[-1:]:
            id_ = f"{run}/paused/{secrets.token_hex(4)}"
            await self._signaller.send(
                m.CheckCall(org=org, run=parent.run, id=id_, call=parent.call)
            )

    async def start_on_resumed_version(
        self, start: m.StartRun, pauses: OrgPauses
    ) -> m.StartRun | m.FailRun:
        """Move a start to the version that its workflow was resumed on, if that is a later one.

        A run that this version would have refused fails, since its own version is not to run.
        """
        org, origin = start.org, start.origin
        record = pauses.records.get(origin.workflow)
        if not (record and (target := record.start_on) and _may_move(origin, target)):
            return start
        old = await self._workflows.plan(org, origin.definition)
        new = await self._workflows.plan(org, target.definition)
        try:
            trigger = _same_trigger(origin.trigger, old, new)
            check = partial(new.triggers[trigger].check_input, origin.event.get("body"))
            await computed(org, check)
        except SabarError as error:
            message = (
                f"This run waited through a pause and does not fit version {target.version}, so "
                f"it did not begin. A retry runs it on version {origin.version}: "
                f"{error.failure.message}"
            )
            failure = Failure(code="version_mismatch", message=message)
            return m.FailRun(org=org, run=start.run, failure=failure)
        moved = {"version": target.version, "definition": target.definition, "trigger": trigger}
        return start.model_copy(update={"origin": origin.model_copy(update=moved)})


def _may_move(origin: m.Origin, target: StartVersion) -> bool:
    """A fork and an evaluation's run were each made for one version."""
    is_earlier = origin.version is not None and origin.version < target.version
    return (
        is_earlier and origin.generation == target.generation and not (origin.fork or origin.trial)
    )


def _same_trigger(trigger: str, old: Plan, new: Plan) -> str:
    """Find a trigger in a later version: under its id, or as the one that took its place."""
    kind = old.nodes[trigger].node.type
    before, after = (
        {id_ for id_ in plan.triggers if plan.nodes[id_].node.type == kind} for plan in (old, new)
    )
    if trigger in after:
        return trigger
    if len(before - after) == len(after - before) == 1:
        return (after - before).pop()
    raise SabarError("not_found", f"That version has no trigger '{trigger}' of the same type")
