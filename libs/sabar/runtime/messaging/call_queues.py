"""A call server's link to the runs that it serves."""

from collections.abc import Callable
from typing import TypeVar

from pydantic import TypeAdapter

from sabar.contracts import subjects
from sabar.contracts.messages import (
    AskPerson,
    CallFinished,
    Command,
    RunAction,
    RunStopped,
)
from sabar.contracts.pauses import HELD_FOR_PAUSE
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.lanes import current_lane
from sabar.runtime.messaging.worker import Handler, Worker
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.storage.parked_messages import ParkedMessages
from sabar.runtime.storage.pauses import pausing_workflows_of_call
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.tombstones import Tombstones
from sabar.runtime.storage.workflows import Workflows

C = TypeVar("C", bound=Command)


class CallQueues:
    """Takes calls from a queue, tells whether their runs still want them, and sends results."""

    def __init__(
        self,
        bus: Bus,
        parked: ParkedMessages,
        settings: Settings,
        log: RunLog,
        tombstones: Tombstones,
        signaller: Signaller,
        workflows: Workflows,
    ) -> None:
        self._bus = bus
        self._parked = parked
        self._settings = settings
        self._log = log
        self._tombstones = tombstones
        self._signaller = signaller
        self._workflows = workflows

    @property
    def connected_at(self) -> float:
        return self._bus.connected_at

    def worker(
        self, queue: Queue, kind: type[C], handle: Handler[C], slots: int | None
    ) -> Worker[C]:
        schema = TypeAdapter(kind)
        return Worker(self._bus, self._parked, self._settings, queue, schema, handle, slots)

    def on_stopped(self, handle: Callable[[RunStopped], None]) -> None:
        self._bus.on_hint(subjects.STOPPED, RunStopped, handle)

    async def is_closed(self, command: Command) -> bool:
        """Whether the run has stopped awaiting this call."""
        return await self._log.is_closed(command)

    async def check_definition(self, command: Command) -> None:
        """Raise `TooNew` if this replica cannot load the workflow that the call comes from."""
        if origin := (await self._log.load(command.org, command.run)).origin:
            await self._workflows.plan(command.org, origin.definition)

    async def cancel_if_deleted(self, command: Command) -> bool:
        """Cancel the call's run if its workflow has been deleted, and say whether it has."""
        if not isinstance(command, RunAction | AskPerson):
            return False
        org, run, about = command.org, command.run, command.about
        if not await self._tombstones.is_deleted(org, about.workflow, about.generation):
            return False
        await self._signaller.cancel_for_deletion(org, run)
        return True

    async def hold_if_paused(self, command: Command) -> CallFinished | None:
        """Give the result of a call that must not be made, as its run is paused.

        For a write, ask only under its claim, since an earlier delivery may have made it.
        """
        pauses = await self._workflows.pauses.of(command.org)
        if pauses.records and pauses.first_paused(pausing_workflows_of_call(command)):
            return command.finished(failure=HELD_FOR_PAUSE)
        return None

    async def send_result(self, result: CallFinished) -> None:
        lane = current_lane.get().name
        # Retried here, apart from the call, so that an outage does not repeat the call.
        await retry_on_outage(lambda: self._bus.send(Queue.RESULTS, result, lane=lane))
