"""Start a run that a caller of the API asks for."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from pydantic import Field, StrictBool

from sabar.contracts.access import Principal
from sabar.contracts.base import Duration, Json, UserInput
from sabar.contracts.conversations import ConversationId
from sabar.contracts.failures import SabarError
from sabar.contracts.values import as_text
from sabar.runtime.hosting.memory_budget import Room
from sabar.runtime.runs.approval_decisions import ApprovalDecisions
from sabar.runtime.runs.speakers import speaker_of
from sabar.runtime.runs.start import RunRequest, RunStarter
from sabar.runtime.runs.waiter import DEFAULT_WAIT_SECONDS, RunWaiter
from sabar.runtime.security.rate_limits import buckets_of
from sabar.runtime.storage.backlogs import Backlogs
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.rates import Rates
from sabar.runtime.storage.summaries import new_run_id
from sabar.runtime.storage.workflows import Release, Workflows
from sabar_api.drafts import WorkflowDrafts
from sabar_api.schedules import ScheduleTurns


class NewRun(UserInput):
    input: Json = None
    """The event's body."""
    trigger: str | None = None
    """The node to start at, needed when there are several triggers."""
    conversation: ConversationId | None = None
    """Makes the run the next turn of this conversation, or the first of a new one."""
    attachments: Annotated[list[str], Field(max_length=50)] = Field(default_factory=list)
    """The ids of uploaded files."""
    draft: bool = False
    """Run the draft in place of the published version."""
    wait: StrictBool | Annotated[Duration, Field(le=3600)] = False
    """Answer once the run has ended, or after this long (60 seconds for `true`)."""


@dataclass(frozen=True)
class Launched:
    run: str
    """The new run or, if the input answered a question, the run that asked."""
    wait: Callable[[], Awaitable[object]] | None = None
    """It must be called, if there is one."""


class RunLauncher:
    """Check a request for a run against its workflow's limits, and start it."""

    def __init__(
        self,
        workflows: Workflows,
        drafts: WorkflowDrafts,
        blobs: Blobs,
        rates: Rates,
        backlogs: Backlogs,
        schedules: ScheduleTurns,
        decisions: ApprovalDecisions,
        starter: RunStarter,
        waiter: RunWaiter,
    ) -> None:
        self._workflows = workflows
        self._drafts = drafts
        self._blobs = blobs
        self._rates = rates
        self._backlogs = backlogs
        self._schedules = schedules
        self._decisions = decisions
        self._starter = starter
        self._waiter = waiter

    async def launch(
        self,
        caller: Principal,
        name: str,
        new: NewRun,
        traceparent: str | None,
        idempotency_key: str | None,
        memory: Room,
    ) -> Launched:
        if new.draft and caller.workflows is not None:
            raise SabarError("forbidden", "This key may only run published versions")
        document = await self._workflows.get(caller.org, name)
        if new.draft:
            release, _ = await self._drafts.freeze(document)
        else:
            release = await self._workflows.release(document)
        trigger = _trigger_for(release, new)
        await self._rates.take(buckets_of(release, trigger, caller.id, new.conversation))
        run = (
            new_run_id(caller.org, release.key, trigger, idempotency_key)
            if idempotency_key
            else new_run_id()
        )
        event: dict[str, Json] = {"body": new.input, "headers": {}, "query": {}}
        if new.attachments:
            files = [await self._blobs.describe(caller.org, file) for file in new.attachments]
            event["attachments"] = [file.model_dump() for file in files]
        elif release.plan.triggers[trigger].converses and not as_text(new.input or "").strip():
            raise SabarError("invalid_input", "A chat message needs some text or an attachment")
        bulk = not (new.wait or new.draft)
        # A turn does not queue, unless its workflow is paused. The waiter sees to its own runs.
        if bulk and (release.paused or not new.conversation):
            await self._backlogs.make_room(caller.org, name)
        # A plug-in's trigger may give `{event.user}` a meaning of its own.
        is_taken = "user" in release.plan.triggers[trigger].event_fields
        who: dict[str, Json] = {"actor": caller.actor}
        who["speaker"] = None if is_taken else speaker_of(caller)
        wanted = RunRequest(
            release, run, trigger, event, traceparent, bulk, new.conversation, **who
        )
        wanted = await self._schedules.manual_request(document, wanted)
        seconds = DEFAULT_WAIT_SECONDS if new.wait is True else new.wait
        if asking := await self._decisions.answer_open_question(wanted):
            return Launched(asking, partial(self._waiter.wait_for, caller.org, asking, seconds))
        if seconds:
            pending = await self._waiter.start("api", wanted)
            return Launched(run, partial(self._waiter.answer, pending, seconds, memory))
        await self._starter.start("api", wanted)
        return Launched(run)


def _trigger_for(release: Release, new: NewRun) -> str:
    triggers = release.plan.triggers
    chats = [node for node, trigger in triggers.items() if trigger.converses]
    likely = chats if new.conversation and chats else release.plan.usual_triggers
    if new.trigger in triggers or (new.trigger is None and len(likely) == 1):
        return new.trigger or likely[0]
    raise SabarError("invalid_request", f"Name the `trigger` to start at: {', '.join(triggers)}")
