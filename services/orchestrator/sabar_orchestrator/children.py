"""Child runs. A parent's call only starts one, or reads its end; nothing waits in between."""

import secrets

from sabar.blocks.tools import ChildTool, StartsChild
from sabar.contracts import messages as m
from sabar.contracts.failures import BUDGET_EXCEEDED, OUTCOME_UNKNOWN, Failure, SabarError
from sabar.contracts.subjects import Queue
from sabar.contracts.tools import Ancestor
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import awaited_by, output_of
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.call_server import CallServer
from sabar.runtime.observability.telemetry import current_traceparent
from sabar.runtime.runs.actions import block_of
from sabar.runtime.runs.children import child_target, offer_of
from sabar.runtime.runs.signals import keep_and_send
from sabar.runtime.runs.start import RunRequest, start_run
from sabar.runtime.storage.run_log import Head
from sabar.runtime.storage.summaries import new_run_id


class Children(CallServer[m.RunAction]):
    def __init__(self, platform: Platform) -> None:
        tracer = platform.telemetry.tracer("orchestrator")
        super().__init__(platform, tracer, Queue.CHILDREN, m.RunAction)

    def describe(self, command: m.RunAction) -> tuple[str, dict[str, str]]:
        return f"child {command.node}", {"sabar.block": command.action.type}

    def writes(self, command: m.RunAction) -> bool:
        return True  # Cut off before it looks at the parent again, it leaves an orphan.

    async def perform(self, command: m.RunAction) -> m.CallFinished:
        platform = self.platform
        try:
            block = block_of(command.action, platform.catalog, StartsChild)
            assert isinstance(block, StartsChild)
            if command.action.lists and isinstance(block, ChildTool):
                offer = await offer_of(platform.workflows, command.org, block)
                return command.finished(offers=(offer,))
            return await self._follow(command, block)
        except SabarError as error:
            return command.finished(failure=error.failure)

    async def _follow(self, command: m.RunAction, block: StartsChild) -> m.CallFinished:
        org, run = command.org, new_run_id(command.run, command.call)
        child = await self.platform.log.load(org, run)
        if child.status == "cancelled" and command.attempt > 1:
            run = new_run_id(command.run, command.call, str(command.attempt))
            child = await self.platform.log.load(org, run)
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
            await keep_and_send(self.platform, retry)
            return command.deferred(run)
        if child.status == "cancelled":
            return _result(command, child, await self._deleted_workflow_of(child))
        if child.ended:
            return _result(command, child)
        if child.origin is None:
            await self._start(command, block, run)
        return command.deferred(run, awaited_by(child))

    async def _deleted_workflow_of(self, child: RunState) -> Failure | None:
        """The cause to give its parent, if the child's workflow has been deleted."""
        origin = await _origin(self.platform, child)
        tombstones = self.platform.tombstones
        if origin and await tombstones.is_deleted(child.org, origin.workflow, origin.generation):
            message = f"Its workflow, '{origin.workflow}', has been deleted"
            return Failure(
                code=child.failure.code if child.failure else "cancelled", message=message
            )
        return None

    async def _start(self, command: m.RunAction, block: StartsChild, run: str) -> None:
        platform, about, action = self.platform, command.about, command.action
        conversation = about.turn.conversation if about.turn else None
        parent = Ancestor(
            run=command.run, call=command.call, workflow=about.workflow, conversation=conversation
        )
        ancestors, child = (*about.ancestors, parent), block.child(action.arguments)
        if len(ancestors) > platform.settings.max_depth:
            raise platform.settings.exceeded("max_depth", f"A run of '{child.workflow}' here")
        threads = {(each.workflow, each.conversation) for each in ancestors}
        if child.conversation and (child.workflow, child.conversation) in threads:
            message = f"The conversation '{child.conversation}' is waiting for this very answer"
            raise SabarError("conflict", message)
        door, given = await child_target(platform.workflows, command.org, child), child.input
        if isinstance(block, ChildTool) and block.offer() is None and given == action.arguments:
            given = door.input_of(given)
        request = RunRequest(
            door.release,
            run,
            door.trigger,
            {"body": given, "headers": {}, "query": {}},
            current_traceparent(),
            conversation=child.conversation,
            ancestors=ancestors,
            deadline=action.deadline,
            actor=about.actor,
            masking=about.masking,
            thread=about.thread,
            trial=about.trial,
        )
        await start_run(platform, "orchestrator", request)
        # A cancel that came meanwhile looked for children before this one was stored.
        if await platform.log.is_closed(command):
            await tell_family(platform, await platform.log.load(command.org, command.run))


def _is_to_retry(command: m.RunAction, child: RunState) -> bool:
    # A budget stops parallel children together, and their parent hears only of the first.
    starved = child.failure is not None and child.failure.code == BUDGET_EXCEEDED
    retried_since = (child.ended_at or 0) < (command.about.retried_at or 0)
    return child.retries < command.attempt - 1 or (starved and retried_since)


def _result(command: m.RunAction, child: RunState, cause: Failure | None = None) -> m.CallFinished:
    about = {"child": child.run, "usage": child.usage}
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


async def tell_family(platform: Platform, state: RunState) -> None:
    """For a run that has ended. The children of a failed one go on, for a retry to find."""
    org = state.org
    if parent := await _parent(platform, state):
        signal = f"{state.run}/ended/{state.retries}"
        await keep_and_send(
            platform, m.CheckCall(org=org, run=parent.run, id=signal, call=parent.call)
        )
    if state.status == "cancelled":
        for child in await platform.summaries.unfinished_children(org, state.run):
            await keep_and_send(platform, m.CancelRun(org=org, run=child, id=secrets.token_hex(12)))


async def tell_parent(platform: Platform, before: RunState, head: Head, *, again: bool) -> None:
    """For a run that goes on: what it awaits from outside shows on its ancestors too."""
    state = head.state
    if not (state.origin and state.origin.ancestors):
        return
    parent, awaited = state.origin.ancestors[-1], awaited_by(state)
    if awaited != awaited_by(before) or (again and awaited):
        id_ = f"{state.run}/awaits/{head.seq}"
        signal = m.CheckCall(org=state.org, run=parent.run, id=id_, call=parent.call)
        await keep_and_send(platform, signal)


async def _origin(platform: Platform, state: RunState) -> m.Origin | None:
    if state.origin is not None:
        return state.origin
    start = await platform.summaries.stored_start(state.org, state.run)  # It ended before it began.
    return start.origin if start else None


async def _parent(platform: Platform, state: RunState) -> Ancestor | None:
    origin = await _origin(platform, state)
    return origin.ancestors[-1] if origin and origin.ancestors else None
