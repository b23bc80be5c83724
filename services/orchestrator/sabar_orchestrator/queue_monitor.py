"""Detect JetStream streams that are out of order, report them, and recreate those that stay so.

The messages of a replaced queue count as lost, so the sweeper has them sent again.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

import nats.errors
import structlog
from nats.js.api import StreamState
from nats.js.errors import NotFoundError

from sabar.contracts.messages import WakeRun
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import Outage, is_outage
from sabar.runtime.messaging.bus import CONSUMER, Bus
from sabar.runtime.messaging.troubles import Trouble, trouble_of
from sabar.runtime.observability.metrics import QUEUE_TROUBLE, QUEUES_REPLACED
from sabar.runtime.storage.queue_reports import QueueReports

log = structlog.get_logger()

_PATIENCE_LEASES = 4
_ELECTION_SECONDS = 30
"""NATS takes up to 20 s to see that a quorum is lost and 9 s to elect, whatever Sabar's lease."""
_LONGEST_CHECK_SECONDS = 15
_MOST_TIDIED = 1000
_ABSENT = "sabar-absent"
_SCRATCH = "sabar-scratch"
"""A stream that exists only for a moment, to see whether NATS can make one."""
_PROBE = WakeRun(org="", run="probe")
"""It names no run, so whoever takes it does nothing."""
_UNSAMPLED = f"00-{1:032}-{1:016}-00"
_STATED = frozenset({Trouble.DISABLED, Trouble.NO_ROOM, Trouble.STORE_FAILED})
"""NATS says these itself. A sound queue can show the others, but not twice with the same mark."""


@dataclass(frozen=True)
class _Symptom:
    trouble: Trouble
    mark: int = 0
    """A number of the queue's that changes if it makes progress."""
    detail: str = field(default="", compare=False)


@dataclass
class _Oldest:
    """What the checks have seen of a queue's oldest message."""

    seq: int
    was_acknowledged: bool = False
    times_skipped: int = 0

    def is_skipped(self, *, acknowledged: bool, unclaimed: bool) -> bool:
        """Note a check. Twice is proof, which holds however well later messages pass this one."""
        seems_so = not acknowledged and (unclaimed or self.was_acknowledged)
        self.times_skipped += seems_so
        self.was_acknowledged |= acknowledged
        return seems_so or self.times_skipped > 1


class QueueMonitor:
    """After a crash or a full disk, NATS can leave a queue leaderless, unwritable or stuck."""

    def __init__(
        self, bus: Bus, reports: QueueReports, lease_seconds: float, replicas: int
    ) -> None:
        self._bus = bus
        self._reports = reports
        self._lease = lease_seconds
        self._replicas = replicas
        self._patience = max(_PATIENCE_LEASES * lease_seconds, _ELECTION_SECONDS)
        self._since: dict[tuple[Queue, _Symptom], float] = {}
        self._troubles: dict[Queue, Trouble] = {}
        self._states: dict[Queue, StreamState] = {}
        self._oldest: dict[Queue, _Oldest] = {}
        for trouble in Trouble:
            QUEUES_REPLACED.labels(trouble)  # From zero, or the first would show no increase.
        self._show({})

    async def run(self) -> None:
        while True:
            try:
                await self.check()
            except Exception as error:
                if not is_outage(error):
                    raise
            await asyncio.sleep(self._lease)

    async def check(self) -> None:
        general = await self._symptom_of_jetstream()
        symptoms = [general] * len(Queue)
        if not general:
            symptoms = await self._symptoms()
        if not self._bus.connected:  # Each service says that by itself.
            self._since = {}
            return
        now, before = time.monotonic(), self._since
        seen = [(queue, each) for queue, each in zip(Queue, symptoms, strict=True) if each]
        for key in [key for key in seen if key in before]:
            if key[1].trouble == Trouble.KEEPS_ACKNOWLEDGED and await self._tidy(key[0]):
                seen.remove(key)
        # While JetStream as a whole is down, no queue uses up its time to revive.
        self._since = {key: now if general else before.get(key, now) for key in seen}
        troubles = {
            queue: each.trouble
            for queue, each in seen
            if each.trouble in _STATED or (queue, each) in before or queue in self._troubles
        }
        self._show(troubles)
        await self._reports.report(troubles, 2 * (self._lease + _LONGEST_CHECK_SECONDS))
        overdue = [key for key in seen if now - self._since[key] >= self._patience]
        if overdue and await self._can_make_a_stream():
            await asyncio.gather(*(self._replace(*key) for key in overdue))

    def _show(self, troubles: dict[Queue, Trouble]) -> None:
        for queue in Queue:
            trouble = troubles.get(queue)
            for each in Trouble:
                QUEUE_TROUBLE.labels(queue, each).set(each == trouble)
            if trouble and trouble != self._troubles.get(queue):
                log.error("a queue is out of order", queue=queue, reason=trouble)
            elif not trouble and queue in self._troubles:
                log.info("a queue works again", queue=queue)
        self._troubles = troubles

    async def _symptom_of_jetstream(self) -> _Symptom | None:
        """Ask about a stream that is not there, which no single queue's trouble can delay."""
        try:
            with suppress(NotFoundError):
                await self._bus.client.jetstream().stream_info(_ABSENT)
        except (Outage, nats.errors.Error) as error:
            return _symptom_of(error)
        return None

    async def _symptoms(self) -> list[_Symptom | None]:
        """Only workers may be sending results, so if calls wait and none has come, try one."""
        earlier = self._states.get(Queue.RESULTS)
        symptoms = dict(zip(Queue, await asyncio.gather(*map(self._symptom, Queue)), strict=True))
        is_quiet = earlier and earlier.last_seq == self._states[Queue.RESULTS].last_seq
        if is_quiet and any(state.messages for state in self._states.values()):
            try:
                await self._bus.send(Queue.RESULTS, _PROBE, traceparent=_UNSAMPLED)
            except (Outage, nats.errors.Error):
                symptoms[Queue.RESULTS] = await self._symptom(Queue.RESULTS)
        return list(symptoms.values())

    async def _symptom(self, queue: Queue) -> _Symptom | None:
        try:
            await self._bus.declare(queue)
            jetstream = self._bus.client.jetstream()
            stream = self._states[queue] = (await jetstream.stream_info(queue.stream)).state
            if refusal := self._bus.refusals.standing().get(queue):
                return _Symptom(refusal, stream.last_seq, f"it is at message {stream.last_seq}")
            consumer = await jetstream.consumer_info(queue.stream, CONSUMER)
        except NotFoundError:
            return None
        except (Outage, nats.errors.Error) as error:
            return _symptom_of(error)
        floor, delivered, held = consumer.ack_floor, consumer.delivered, consumer.num_ack_pending
        if not (stream.messages and floor and delivered):
            self._oldest.pop(queue, None)
            return None
        detail = (
            f"it holds {stream.messages} of messages {stream.first_seq} to {stream.last_seq}; "
            f"delivered to {delivered.stream_seq}, acknowledged to {floor.stream_seq}, "
            f"{held} in workers' hands"
        )
        oldest = self._oldest.get(queue)
        if oldest is None or oldest.seq != stream.first_seq:
            oldest = self._oldest[queue] = _Oldest(stream.first_seq)
        # A message that stays would also hide from the sweeper that later ones were lost.
        acknowledged = stream.first_seq <= floor.stream_seq
        unclaimed = bool(consumer.num_waiting) and not held
        if oldest.is_skipped(acknowledged=acknowledged, unclaimed=unclaimed):
            return _Symptom(Trouble.NOT_DELIVERING, stream.first_seq, detail)
        if acknowledged:
            return _Symptom(Trouble.KEEPS_ACKNOWLEDGED, stream.first_seq, detail)
        if consumer.num_waiting and stream.messages > (held or 0):
            return _Symptom(Trouble.NOT_DELIVERING, delivered.consumer_seq, detail)
        return None

    async def _tidy(self, queue: Queue) -> bool:
        """Delete the acknowledged messages that a crash of NATS has left. The queue works still.

        False if NATS does not let it, as when this user's rights date from an earlier release.
        """
        try:
            jetstream = self._bus.client.jetstream()
            floor = (await jetstream.consumer_info(queue.stream, CONSUMER)).ack_floor
            for removed in range(_MOST_TIDIED):
                stream = (await jetstream.stream_info(queue.stream)).state
                if not (floor and stream.messages and stream.first_seq <= floor.stream_seq):
                    log.warning("removed acknowledged messages", queue=queue, count=removed)
                    break
                await jetstream.delete_msg(queue.stream, stream.first_seq)
        except (Outage, nats.errors.Error):
            return False
        return True

    async def _can_make_a_stream(self) -> bool:
        """If not, as on a full disk or with a server missing, a deleted queue would stay gone."""
        try:
            await self._bus.client.jetstream().add_stream(
                name=_SCRATCH, num_replicas=self._replicas
            )
        except (Outage, nats.errors.Error) as error:
            log.warning("no queue is replaced while NATS cannot make one", reason=str(error))
            return False
        finally:
            # Also after a failure, or one that was left behind and is stuck would fail each try.
            with suppress(Outage, nats.errors.Error):
                await self._bus.client.jetstream().delete_stream(_SCRATCH)
        return True

    async def _replace(self, queue: Queue, symptom: _Symptom) -> None:
        # What let NATS make a stream may have mended this one. And a second replica, which saw
        # the same symptom, must not delete the new queue.
        if await self._symptom(queue) != symptom:
            return
        if not await self._reports.claim_replacement(queue, self._patience):
            return
        log.error(
            "replacing a queue that NATS has not revived",
            queue=queue,
            reason=symptom.trouble,
            detail=symptom.detail,
            seconds=round(time.monotonic() - self._since.pop((queue, symptom))),
        )
        QUEUES_REPLACED.labels(symptom.trouble).inc()
        self._oldest.pop(queue, None)
        # NATS deletes a stream that has no leader, but does not say so.
        with suppress(Outage, nats.errors.Error):
            await self._bus.client.jetstream().delete_stream(queue.stream)
        await self._symptom(queue)


def _symptom_of(error: Exception) -> _Symptom:
    if not is_outage(error):
        raise error  # A refusal: deleting the stream would not help.
    return _Symptom(trouble_of(error), detail=str(error))
