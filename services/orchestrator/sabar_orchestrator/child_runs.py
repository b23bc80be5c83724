"""Serve a parent's calls, which start a child run or read its end. Nothing waits in between."""

from opentelemetry.trace import Tracer

from sabar.blocks.base import Catalog
from sabar.blocks.tools import ChildTool, StartsChild
from sabar.contracts import messages as m
from sabar.contracts.channels import Speaker
from sabar.contracts.failures import BUDGET_EXCEEDED, OUTCOME_UNKNOWN, Failure, SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.subjects import Queue
from sabar.contracts.tools import Ancestor
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import awaited_by, output_of
from sabar.runtime.messaging.call_queues import CallQueues
from sabar.runtime.messaging.call_server import CallServer
from sabar.runtime.messaging.lanes import current_lane
from sabar.runtime.observability.telemetry import current_traceparent
from sabar.runtime.runs.actions import block_of
from sabar.runtime.runs.children import child_target, offer_of
from sabar.runtime.runs.replacements.children import InheritedChildren
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.runs.start import RunRequest, RunStarter
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.summaries import new_run_id
from sabar.runtime.storage.summaries.scheduling import RunScheduling
from sabar.runtime.storage.tombstones import Tombstones
from sabar.runtime.storage.workflows import Workflows
from sabar_orchestrator.family import RunFamily


class ChildRuns(CallServer[m.RunAction]):
    def __init__(
        self,
        calls: CallQueues,
        tracer: Tracer,
        *,
        catalog: Catalog,
        workflows: Workflows,
        log: RunLog,
        tombstones: Tombstones,
        starter: RunStarter,
        signaller: Signaller,
        family: RunFamily,
        limits: Limits,
        scheduling: RunScheduling,
        inherited: InheritedChildren,
    ) -> None:
        super().__init__(calls, tracer, Queue.CHILDREN, m.RunAction)
        self._catalog = catalog
        self._workflows = workflows
        self._log = log
        self._tombstones = tombstones
        self._starter = starter
        self._signaller = signaller
        self._family = family
        self._limits = limits
        self._scheduling = scheduling
        self._inherited = inherited

    def describe(self, command: m.RunAction) -> tuple[str, dict[str, str]]:
        return f"child {command.node}", {"sabar.block": command.action.type}

    def writes(self, command: m.RunAction) -> bool:
        return True  # Cut off before it looks at the parent again, it leaves an orphan.

    async def perform(self, command: m.RunAction) -> m.CallFinished:
        try:
            block = block_of(command.action, self._catalog, StartsChild)
            assert isinstance(block, StartsChild)
            if command.action.lists and isinstance(block, ChildTool):
                offer = await offer_of(self._workflows, command.org, block)
                return command.finished(offers=(offer,))
            return await self._follow(command, block)
        except SabarError as error:
            return command.finished(failure=error.failure)

    async def _follow(self, command: m.RunAction, block: StartsChild) -> m.CallFinished:
        org = command.org
        if command.stands_for:
            child = await self._inherited.child_of(command, _ancestors_for(command))
        else:
            child = await self._log.load(org, new_run_id(command.run, command.call))
        run = child.run
        if child.status == "cancelled" and command.attempt > 1:
            run = new_run_id(command.run, command.call, str(command.attempt))
            child = await self._log.load(org, run)
        elif child.status == "failed" and _is_to_retry(command, child):
            if deleted := await self._deleted_workflow_of(child):
                return _result(command, child, deleted)
            # From its failed step, so that what it has done is not done again.
            retry = m.RetryRun(
                org=org,
                run=run,
                id=f"{run}/retry/{child.retries}",
                retries=child.retries,
                deadline=command.action.deadline,
            )
            await self._signaller.send(retry)
            return command.deferred(run)
        if child.status == "cancelled":
            return _result(command, child, await self._deleted_workflow_of(child))
        if child.ended:
            return _result(command, child)
        paused = child.pause_cause is not None
        if child.origin is None:
            paused = command.resent and await self._scheduling.is_held(org, run)
            if not paused:
                await self._start(command, block, run)
        deferred = command.deferred(run, awaited_by(child))
        return deferred.model_copy(update={"paused": True}) if paused else deferred

    async def _deleted_workflow_of(self, child: RunState) -> Failure | None:
        """The cause to give its parent, if the child's workflow has been deleted."""
        origin = await self._family.origin_of(child)
        if origin and await self._tombstones.is_deleted(
            child.org, origin.workflow, origin.generation
        ):
            message = f"Its workflow, '{origin.workflow}', has been deleted"
            return Failure(
                code=child.failure.code if child.failure else "cancelled", message=message
            )
        return None

    async def _start(self, command: m.RunAction, block: StartsChild, run: str) -> None:
        about, action = command.about, command.action
        ancestors, child = _ancestors_for(command), block.child(action.arguments)
        if len(ancestors) > self._limits.max_depth:
            raise self._limits.exceeded("max_depth", f"A run of '{child.workflow}' here")
        threads = {(each.workflow, each.conversation) for each in ancestors}
        if child.conversation and (child.workflow, child.conversation) in threads:
            message = f"The conversation '{child.conversation}' is waiting for this very answer"
            raise SabarError("conflict", message)
        target, given = await child_target(self._workflows, command.org, child), child.input
        if isinstance(block, ChildTool) and block.offer() is None and given == action.arguments:
            given = target.input_of(given)
        request = RunRequest(
            target.release,
            run,
            target.trigger,
            {"body": given, "headers": {}, "query": {}},
            current_traceparent(),
            conversation=child.conversation,
            ancestors=ancestors,
            deadline=action.deadline,
            actor=about.actor,
            masking=about.masking,
            thread=about.thread,
            trial=about.trial,
            speaker=_speaker_of(about),
            reply_to=about.reply_to,
            awaited=current_lane.get().awaited,
        )
        await self._starter.start("orchestrator", request)
        # A cancel that came meanwhile looked for children before this one was stored.
        if await self._log.is_closed(command):
            await self._family.announce_end(await self._log.load(command.org, command.run))


def _ancestors_for(command: m.RunAction) -> tuple[Ancestor, ...]:
    about = command.about
    parent = Ancestor(
        run=command.run,
        call=command.call,
        workflow=about.workflow,
        conversation=about.turn.conversation if about.turn else None,
        draft=command.draft and not about.ancestors,
        called_at=command.sent_at,
    )
    return (*about.ancestors, parent)


def _speaker_of(about: m.CallContext) -> Speaker | None:
    """A retried run uses nobody's own grant, and neither do the children that it then starts."""
    if about.speaker and about.retried_at:
        return about.speaker.model_copy(update={"verified": False})
    return about.speaker


def _is_to_retry(command: m.RunAction, child: RunState) -> bool:
    # A budget stops parallel children together, and their parent hears only of the first.
    starved = child.failure is not None and child.failure.code == BUDGET_EXCEEDED
    retried_since = (child.ended_at or 0) < (command.about.retried_at or 0)
    return child.retries < command.attempt - 1 or (starved and retried_since)


def _result(command: m.RunAction, child: RunState, cause: Failure | None = None) -> m.CallFinished:
    about = {"child": child.run, "usage": child.usage, "paused_spans": child.paused_spans}
    if child.status == "succeeded":
        return command.finished(output=output_of(child)).model_copy(update=about)
    cause = cause or child.failure or Failure(code="cancelled", message="It was cancelled")
    place = f" at '{cause.node}'" if cause.node else ""
    failure = Failure(
        code=cause.code,
        message=f"The child run {child.run} ended{place}: {cause.message}"[:4000],
        retryable=cause.retryable and cause.code != OUTCOME_UNKNOWN,
        authored=cause.authored,
    )
    return command.finished(failure=failure).model_copy(update=about)
