"""Make one poll: read a batch, store a run for each new item, and only then move the cursor.

A run's id is made from its item's id, so a poll that is repeated after a crash adds no run.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

import structlog
from pydantic_core import to_json

from sabar.blocks.triggers.events import Event
from sabar.blocks.triggers.poll import MAX_BATCH_ITEMS, PollTrigger
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError, TooNew
from sabar.contracts.limits import Limits
from sabar.contracts.messages import Action, CallContext, RunAction
from sabar.contracts.polls import SkippedItem
from sabar.runtime.channels.envelopes import Envelope, envelope_of
from sabar.runtime.circuits.gate import Gate
from sabar.runtime.circuits.requests import noting
from sabar.runtime.circuits.route import Caller, route_of
from sabar.runtime.hosting.call_memory import serving_with
from sabar.runtime.hosting.heavy_work import computed
from sabar.runtime.hosting.outages import is_outage
from sabar.runtime.runs.start import RunRequest
from sabar.runtime.runs.trigger_events import EventStarter, as_json, run_event
from sabar.runtime.runs.trigger_secrets import TriggerSecrets
from sabar.runtime.storage.backlogs import Backlogs
from sabar.runtime.storage.channel_tasks import ChannelTasks
from sabar.runtime.storage.polls.checkpoint import Checkpoint
from sabar.runtime.storage.polls.cursors import PollCursors
from sabar.runtime.storage.polls.sources import poll_sources
from sabar.runtime.storage.summaries import new_run_id
from sabar.runtime.storage.workflows import Release, digest_of
from sabar_tool_executor.action_context import ActionContexts, CallActionContext
from sabar_tool_executor.outages import WatchedCall
from sabar_tool_executor.polls.context import PollActionContext
from sabar_tool_executor.polls.files import PollFiles

log = structlog.get_logger()

DEFAULT_TIMEOUT = 60
MAX_CURSOR_BYTES = 64 * 1024
_SHOWN_CHARS = 500


@dataclass(frozen=True)
class PollResult:
    checkpoint: Checkpoint
    more: bool
    """The source has another page."""


@dataclass(frozen=True)
class _Page:
    """A batch that has been checked."""

    items: dict[str, Event | str]
    """By id: the event, or why the item is unreadable."""
    cursor: Json
    more: bool
    revisions: Mapping[str, str]
    edits: bool
    whole: bool
    quiet: frozenset[str]

    def run_key(self, id_: str, checkpoint: Checkpoint) -> tuple[str, ...] | None:
        """What tells an unseen item's run from all others. None if it starts no run."""
        if id_ in self.quiet:
            return None
        if self.edits and id_ in self.revisions:
            return id_, self.revisions[id_], str(checkpoint.next_edit(id_))
        return None if checkpoint.has_seen(id_) else (id_,)


@dataclass(frozen=True)
class _Poll:
    release: Release
    node: str
    trigger: PollTrigger
    timeout: float
    files: PollFiles
    secrets: TriggerSecrets


class PollRunner:
    def __init__(
        self,
        cursors: PollCursors,
        contexts: ActionContexts,
        backlogs: Backlogs,
        starter: EventStarter,
        tasks: ChannelTasks,
        limits: Limits,
        gate: Gate,
    ) -> None:
        self._gate = gate
        self._tasks = tasks
        self._cursors = cursors
        self._contexts = contexts
        self._backlogs = backlogs
        self._starter = starter
        self._limits = limits

    async def poll(self, release: Release, node: str) -> PollResult | None:
        """None if another poller has taken over. After a SabarError the cursor has not moved."""
        with serving_with(self._contexts.lanes.of(release.org)):
            return await self._poll(release, node)

    async def _poll(self, release: Release, node: str) -> PollResult | None:
        trigger = release.plan.triggers[node]
        assert isinstance(trigger, PollTrigger)
        command = _command(release, node)
        context = await self._contexts.open(command, trigger)
        for part in trigger.parts().values():
            context.connections.update(await self._contexts.credentials(command, part))
        secrets = TriggerSecrets(context.connections)
        files = PollFiles(self._limits, secrets)
        poll = _Poll(release, node, trigger, command.timeout, files, secrets)
        try:
            return await self._advance(poll, replace(context, files=files))
        except SabarError as error:
            raise secrets.scrub_error(error) from None
        except Exception as error:
            if is_outage(error) or isinstance(error, TooNew):
                raise
            raise _crashed(poll, error) from None

    async def _advance(self, poll: _Poll, context: CallActionContext) -> PollResult | None:
        release = poll.release
        addresses = [each.connection.address for each in context.connections.values()]
        before = await self._cursors.take(
            release.org, release.key, poll.node, poll_sources(release.plan), digest_of(addresses)
        )
        if before is None:
            return None
        page = await self._watched_read(poll, before.cursor, PollActionContext.of(context, before))
        new = [id_ for id_ in page.items if not before.has_seen(id_, page.revisions.get(id_))]
        # A page that moves nothing would be read again and again, without a pause.
        more = page.more and (bool(new) or page.cursor != before.cursor)
        if before.since is None:
            after = before.remembering(page.items, new, page.revisions)
            after = replace(after, since=None if more else time.time())
        else:
            after = await self._start_runs(poll, before, page, new)
        if page.whole:
            after = after.keeping_revisions_of(page.items)
        after = replace(after, cursor=page.cursor)
        if after != before and not await self._cursors.save(release.org, after):
            return None
        return PollResult(after, more)

    async def _watched_read(self, poll: _Poll, cursor: Json, context: PollActionContext) -> _Page:
        """A poll has its own back-off, so it is never held, and it probes like any other read."""
        route, requests = route_of(poll.release.name, poll.node), context.traffic.requests
        watch = WatchedCall(
            self._gate,
            context.org,
            Caller(route, f"{route}/{time.time()}"),
            requests,
            lambda credentials: context.network(credentials.connection.name),
        )
        await watch.enter(context.connections.values())
        try:
            with noting(requests):
                page = await self._read(poll, cursor, context)
        except SabarError as error:
            await watch.failed(poll.secrets.scrub_error(error))
            raise
        await watch.succeeded()
        return page

    async def _read(self, poll: _Poll, cursor: Json, context: PollActionContext) -> _Page:
        try:
            async with context.traffic.timeout(poll.timeout):
                # A copy, as a cursor that is changed in place would seem not to have moved.
                batch = await poll.trigger.poll(self._cursor(cursor), context)
        except TimeoutError:
            message = f"No answer came within the timeout of {poll.timeout:g} s"
            raise SabarError("timeout", message) from None
        except SabarError:
            raise
        except Exception as error:  # Even one that looks like an outage: it is the source's.
            raise _crashed(poll, error) from None
        items: dict[str, Event | str] = {}
        for event in batch.events:
            if event.id in (None, ""):
                raise SabarError("block_error", "The trigger gave an event that has no id")
            items.setdefault(str(event.id), event)
        for id_, reason in batch.unreadable.items():
            items.setdefault(str(id_), str(reason))
        if len(items) > MAX_BATCH_ITEMS:
            message = f"A poll may give {MAX_BATCH_ITEMS:,} items. Read fewer items at a time"
            raise SabarError("limit_exceeded", message)
        cursor, quiet = self._cursor(batch.cursor), frozenset(batch.quiet)
        return _Page(items, cursor, batch.more, batch.revisions, batch.edits, batch.whole, quiet)

    def _cursor(self, value: object) -> Json:
        cursor = as_json(value, self._limits, "The cursor")
        if len(to_json(cursor)) > MAX_CURSOR_BYTES:
            raise SabarError("too_large", f"A poll's cursor may take {MAX_CURSOR_BYTES:,} bytes")
        return cursor

    async def _start_runs(
        self, poll: _Poll, checkpoint: Checkpoint, page: _Page, new: list[str]
    ) -> Checkpoint:
        release, skipped = poll.release, list[SkippedItem]()
        for done, id_ in enumerate(new):
            if not (key := page.run_key(id_, checkpoint)):
                continue
            try:
                event, envelope = await computed(
                    release.org, partial(self._event, poll, page.items[id_])
                )
            except SabarError as error:
                skipped.append(_skipped(poll, id_, error.failure.message))
                continue
            run = new_run_id(release.org, release.key, "polled", checkpoint.id, *key)
            if envelope.task:
                await self._tasks.add(release.org, run, envelope.task)
                continue
            try:
                await self._backlogs.make_room(release.org, release.name)
            except SabarError:
                # The cursor stays, and the next poll goes on from this item.
                so_far = checkpoint.remembering(page.items, new[:done], page.revisions)
                await self._cursors.save(release.org, so_far.skipping(skipped))
                raise
            request = envelope.onto(RunRequest(release, run, poll.node, event, bulk=True))
            await self._starter.start(request, poll.files.pending)
        return checkpoint.remembering(page.items, new, page.revisions).skipping(skipped)

    def _event(self, poll: _Poll, item: Event | str) -> tuple[dict[str, Json], Envelope]:
        """Raises a SabarError for an item that can start no run."""
        if isinstance(item, str):
            raise SabarError("invalid_input", item)
        event = poll.secrets.scrub_event(
            as_json(run_event(item, {}, {}), self._limits, "The event")
        )
        poll.files.check(event)
        poll.trigger.check_input(event["body"])
        return event, envelope_of(poll.trigger, item, poll.secrets)


def _command(release: Release, node: str) -> RunAction:
    """Describe a poll as a read call that belongs to no run."""
    bound = release.plan.nodes[node].node
    return RunAction(
        org=release.org,
        run="",
        step="",
        node=node,
        call="",
        attempt=1,
        seq=0,
        timeout=bound.timeout or DEFAULT_TIMEOUT,
        sent_at=time.time(),
        action=Action(type=bound.type, settings={}, writes=False, idempotent=False),
        about=CallContext(workflow=release.name, generation=release.generation),
    )


def _crashed(poll: _Poll, error: Exception) -> SabarError:
    release = poll.release
    poll.secrets.log_crash(error, org=release.org, workflow=release.name, node=poll.node)
    node = release.plan.nodes[poll.node].node
    message = (
        f"The block '{node.type}' failed ({type(error).__name__}). "
        "Sabar's administrator can find the cause in its log"
    )
    return SabarError("block_error", message)


def _skipped(poll: _Poll, id_: str, reason: str) -> SkippedItem:
    id_, reason = (
        poll.secrets.scrub(text)[:_SHOWN_CHARS].encode(errors="replace").decode()
        for text in (id_, reason)
    )
    about = {"org": poll.release.org, "workflow": poll.release.name, "node": poll.node}
    log.warning("a poll skipped an item", **about, item=id_)
    return SkippedItem(id=id_, reason=reason, at=datetime.now(UTC))
