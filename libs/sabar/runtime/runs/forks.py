"""Storing a fork, with its own copy or hold of all that it needs from its source."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass

from opentelemetry.trace import SpanKind

from sabar.contracts.access import Actor
from sabar.contracts.failures import SabarError
from sabar.contracts.forks import Fork
from sabar.contracts.messages import CancelRun, Origin, StartRun
from sabar.contracts.subjects import Queue
from sabar.contracts.transcript import UserMessage
from sabar.contracts.values import FileRef, described_files
from sabar.engine.evaluation.trials import trial_of
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.observability.telemetry import continuing, current_traceparent
from sabar.runtime.runs.erasure.eraser import Eraser
from sabar.runtime.runs.files import attached_before
from sabar.runtime.runs.signals import keep_and_send
from sabar.runtime.runs.start import send_stored, thread_of
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.workflows import Release
from sabar.runtime.storage.workspaces import Change


@dataclass(frozen=True)
class ForkRequest:
    release: Release
    run: str
    source: Origin
    fork: Fork
    actor: Actor | None
    traceparent: str | None


@dataclass(frozen=True)
class _Belongings:
    changes: list[Change]
    files: list[FileRef]
    """Those at hand outside the workspace."""


async def start_fork(platform: Platform, request: ForkRequest) -> None:
    """Stored before anything is copied, so that a crash leaves no copy which no run owns."""
    release, fork, org = request.release, request.fork, request.release.org
    attributes = {"sabar.run.id": request.run, "sabar.org": org, "sabar.workflow": release.name}
    with platform.telemetry.tracer("api").start_as_current_span(
        f"fork {release.name}", continuing(request.traceparent), SpanKind.SERVER, attributes
    ):
        start = StartRun(org=org, run=request.run, origin=_origin(request))
        belongings = await _belongings(platform, org, request.source, fork)
        more: Document = {"forked_from": fork.point.model_dump(), "inheriting": True}
        if held := sorted(set(_held(request.source, fork, belongings))):
            more["files"] = held
        if fork.turn:
            more["fork_thread"] = thread_of(release.name, fork.turn.conversation)
        if not await platform.summaries.create(start, bulk=False, more=more):
            return
        if not await _inherit(platform, start, fork, belongings):
            raise SabarError("not_found", f"The run '{fork.point.run}' has just been erased")
        await send_stored(platform, Queue.STARTS, start)


async def finish_inheriting(platform: Platform, start: StartRun) -> bool:
    """For a stored run that the sweeper found. False if it must not begin."""
    org, fork = start.org, start.origin.fork
    query = {"_id": start.run, "inheriting": True}
    if fork is None or not await platform.summaries.table.of(org).count(query):
        return True
    source = (await platform.log.load(org, fork.point.run)).origin
    belongings = await _belongings(platform, org, source, fork) if source else _Belongings([], [])
    return await _inherit(platform, start, fork, belongings)


def _origin(request: ForkRequest) -> Origin:
    """A run of its own: nobody's child and no turn, with the rights of whoever forked it."""
    source, release = request.source, request.release
    unscored = source.trial and source.trial.model_copy(update={"evaluation": None})
    row = source.event.get("body")
    own = {
        "version": release.version,
        "definition": release.definition,
        "traceparent": current_traceparent(),
        "actor": request.actor,
        "trial": unscored and trial_of(release.plan, source.trigger, row, unscored),
        "masking": source.masking and source.masking.model_copy(update={"table": request.run}),
        "fork": request.fork,
    }
    apart = {"turn": None, "thread": None, "ancestors": (), "deadline": None}
    return source.model_copy(update=own | apart)


async def _inherit(platform: Platform, start: StartRun, fork: Fork, given: _Belongings) -> bool:
    """False if the source was being erased meanwhile, in which case the fork goes too."""
    org, run, runs = start.org, start.run, platform.summaries.table.of(start.org)
    await platform.masks.copy(org, fork.tables[-1], run)
    await platform.workspaces.bequeath(org, run, given.changes, given.files)
    # An eraser marks a run before it takes anything, and looks for who holds its files after.
    if await runs.count({"_id": fork.point.run, "erase_at": None}):
        await runs.update_all({"_id": run}, {"$unset": {"inheriting": ""}})
        return True
    await Eraser(platform, org).mark({"_id": run})
    await keep_and_send(platform, CancelRun(org=org, run=run, id=secrets.token_hex(12)))
    return False


async def _belongings(platform: Platform, org: str, source: Origin, fork: Fork) -> _Belongings:
    run, turn, workspaces = fork.point.run, source.turn, platform.workspaces
    owner = thread_of(source.workflow, turn.conversation) if turn else run
    changes = await workspaces.changes(org, owner, run, turn.number if turn else 0, fork.steps)
    if turn:
        earlier = await attached_before(platform, org, source.workflow, turn)
    else:
        earlier = list(await workspaces.inherited(org, run))
    attached = [FileRef.model_validate(each) for each in source.event.get("attachments", ())]
    reused = set(_made(fork))
    redone = set(_made(source.fork)) - reused if source.fork else set()
    # A webhook's files belong to its run, and only the event's body names them.
    kept = {file.file for file in (*reused, *described_files(source.event.get("body")))}
    made = [file for file in await platform.blobs.files_of(org, run) if file.file in kept]
    files = (*(file for file in earlier if file not in redone), *attached, *made)
    return _Belongings(changes, list(dict.fromkeys(files)))


def _made(fork: Fork) -> Iterator[FileRef]:
    outputs = (step.ending.output for step in fork.steps.values() if step.ending)
    return (file for output in outputs if output for file in output.files)


def _held(source: Origin, fork: Fork, belongings: _Belongings) -> Iterator[str]:
    """As a run's attachments do, these outlive the run that made them."""
    yield from (file.file for file in (*_made(fork), *belongings.files))
    yield from (kept.file.file for each in belongings.changes for kept in each.kept if kept.file)
    histories = fork.histories.values()
    said = [source.history or (), *(history.before or () for history in histories)]
    said += (turn.messages for history in histories for turn in history.turns)
    for message in (each for messages in said for each in messages):
        if isinstance(message, UserMessage):
            yield from (image.file for image in message.images if image.file)
