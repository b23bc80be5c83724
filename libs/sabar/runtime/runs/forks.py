"""Start a fork of a run, with its own copy or hold of all that it needs from its source."""

from collections.abc import Iterator
from dataclasses import dataclass

from opentelemetry.trace import SpanKind

from sabar.contracts.access import Actor
from sabar.contracts.failures import SabarError
from sabar.contracts.forks import Fork
from sabar.contracts.messages import Origin, StartRun
from sabar.contracts.subjects import Queue
from sabar.contracts.transcript import UserMessage
from sabar.contracts.values import FileRef, described_files
from sabar.engine.evaluation.trials import trial_of
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.observability.telemetry import Telemetry, continuing, current_traceparent
from sabar.runtime.runs.delivery import send_stored
from sabar.runtime.runs.files import FileAccess
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.runs.start import thread_of
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.masks import Masks
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.workflows import Release
from sabar.runtime.storage.workspaces import Change, Workspaces


@dataclass(frozen=True)
class ForkRequest:
    release: Release
    run: str
    source: Origin
    fork: Fork
    actor: Actor | None
    traceparent: str | None


@dataclass(frozen=True)
class _Inheritance:
    changes: list[Change]
    files: list[FileRef]
    """The files outside the workspace."""


class Forks:
    """Start forks, and copy to each the masks, workspace and files of its source."""

    def __init__(
        self,
        summaries: Summaries,
        log: RunLog,
        blobs: Blobs,
        masks: Masks,
        workspaces: Workspaces,
        files: FileAccess,
        signaller: Signaller,
        bus: Bus,
        telemetry: Telemetry,
    ) -> None:
        self._summaries = summaries
        self._log = log
        self._blobs = blobs
        self._masks = masks
        self._workspaces = workspaces
        self._files = files
        self._signaller = signaller
        self._bus = bus
        self._telemetry = telemetry

    async def start(self, request: ForkRequest) -> None:
        """Store a fork, then copy what it inherits, so a crash leaves no copy without an owner."""
        release, fork, org = request.release, request.fork, request.release.org
        attributes = {"sabar.run.id": request.run, "sabar.org": org, "sabar.workflow": release.name}
        with self._telemetry.tracer("api").start_as_current_span(
            f"fork {release.name}", continuing(request.traceparent), SpanKind.SERVER, attributes
        ):
            start = StartRun(org=org, run=request.run, origin=_origin(request))
            inheritance = await self._inheritance(org, request.source, fork)
            held = sorted(set(_held_files(request.source, fork, inheritance)))
            if not await self._summaries.create_fork(start, fork, held):
                return
            if not await self._inherit(start, fork, inheritance):
                raise SabarError("not_found", f"The run '{fork.point.run}' has just been erased")
            await send_stored(self._bus, Queue.STARTS, start)

    async def finish_inheriting(self, start: StartRun) -> bool:
        """Finish the copying that a crash cut short. False if the run must not begin."""
        org, fork = start.org, start.origin.fork
        if fork is None or not await self._summaries.is_inheriting(org, start.run):
            return True
        source = (await self._log.load(org, fork.point.run)).origin
        inheritance = await self._inheritance(org, source, fork) if source else _Inheritance([], [])
        return await self._inherit(start, fork, inheritance)

    async def _inherit(self, start: StartRun, fork: Fork, given: _Inheritance) -> bool:
        """Copy masks and workspace. False if the source is being erased: the fork goes too."""
        org, run = start.org, start.run
        await self._masks.copy(org, fork.tables[-1], run)
        await self._workspaces.create_for_fork(org, run, given.changes, given.files)
        # An eraser marks a run before it takes anything, and looks for who holds its files after.
        if await self._summaries.erasure.is_kept(org, fork.point.run):
            await self._summaries.end_inheriting(org, run)
            return True
        await self._summaries.erasure.mark(org, [run])
        await self._signaller.cancel(org, run)
        return False

    async def _inheritance(self, org: str, source: Origin, fork: Fork) -> _Inheritance:
        turn, workspaces = source.turn, self._workspaces
        run = source.replaces.first_run if source.replaces else fork.point.run
        owner = thread_of(source.workflow, turn.conversation) if turn else run
        changes = await workspaces.changes(org, owner, run, turn.number if turn else 0, fork.steps)
        if turn:
            earlier = await self._files.attached_before(org, source.workflow, turn)
        else:
            earlier = list(await workspaces.inherited(org, run))
        attached = [FileRef.model_validate(each) for each in source.event.get("attachments", ())]
        reused = set(_files_made(fork))
        redone = set(_files_made(source.fork)) - reused if source.fork else set()
        # A webhook's files belong to its run, and only the event's body names them.
        kept = {file.file for file in (*reused, *described_files(source.event.get("body")))}
        made = [file for file in await self._blobs.files_of(org, run) if file.file in kept]
        files = (*(file for file in earlier if file not in redone), *attached, *made)
        return _Inheritance(changes, list(dict.fromkeys(files)))


def _origin(request: ForkRequest) -> Origin:
    """Make a fork's origin: nobody's child and no turn, with the rights of whoever forked it."""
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
        # They did not send this run: it reads their name and memory, and has no right or grant
        # of theirs.
        "speaker": source.speaker and source.speaker.model_copy(update={"verified": False}),
    }
    cleared: dict[str, object] = {"turn": None, "thread": None, "ancestors": (), "deadline": None}
    # It answers in no channel.
    cleared |= dict.fromkeys(("reply_to", "incoming", "replaces"))
    return source.model_copy(update=own | cleared)


def _files_made(fork: Fork) -> Iterator[FileRef]:
    outputs = (step.ending.output for step in fork.steps.values() if step.ending)
    return (file for output in outputs if output for file in output.files)


def _held_files(source: Origin, fork: Fork, inheritance: _Inheritance) -> Iterator[str]:
    """List the files that a fork holds. Like attachments, they outlive the run that made them."""
    yield from (file.file for file in (*_files_made(fork), *inheritance.files))
    yield from (kept.file.file for each in inheritance.changes for kept in each.kept if kept.file)
    histories = fork.histories.values()
    said = [source.history or (), *(history.before or () for history in histories)]
    said += (turn.messages for history in histories for turn in history.turns)
    for message in (each for messages in said for each in messages):
        if isinstance(message, UserMessage):
            yield from (image.file for image in message.images if image.file)
