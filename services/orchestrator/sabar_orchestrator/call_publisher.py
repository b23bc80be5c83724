"""Send the calls that a commit asks for to their queues."""

import time
from functools import partial

from sabar.contracts import facts as f
from sabar.contracts import messages as m
from sabar.engine.machine.abridged_calls import abridged
from sabar.engine.machine.commands import command_for
from sabar.runtime.messaging.bus import DEDUPLICATION_SECONDS, Bus
from sabar.runtime.messaging.lanes import lane_name
from sabar.runtime.storage.first_release import FirstRelease
from sabar.runtime.storage.run_log import Head
from sabar.runtime.storage.workflows import Workflows
from sabar_orchestrator.call_sender import CallSender
from sabar_orchestrator.decider import Decision
from sabar_orchestrator.tracing import traceparent_of


class CallPublisher:
    def __init__(
        self, workflows: Workflows, bus: Bus, lease_seconds: float, first_release: FirstRelease
    ) -> None:
        self._workflows = workflows
        self._bus = bus
        self._first_release = first_release
        self._lease_seconds = lease_seconds
        self._sender = CallSender(lease_seconds / 2)

    async def publish(self, head: Head, decision: Decision) -> None:
        state = head.state
        if state.origin is None or state.ended:
            return
        first = {fact.step for fact in decision.facts if isinstance(fact, f.CallSent)}
        due = first | {fact.step for fact in decision.facts if isinstance(fact, f.CallResent)}
        if any(not isinstance(message, m.WakeRun) for message in decision.ignored):
            # An earlier delivery may have died between its commit and its publishing. JetStream
            # drops the copies; past its memory of them, the sweeper finds what is really lost.
            since = time.time() - DEDUPLICATION_SECONDS + self._lease_seconds
            due |= {step.id for step in state.running if step.call and step.call.sent_at > since}
        plan = await self._workflows.plan(state.org, state.origin.definition)
        for step in state.running:
            if not (step.id in due and step.call and step.queue):
                continue
            command: m.Command = command_for(
                state, plan, step, seq=head.seq, resent=step.id not in first
            )
            if not self._first_release.may_be_running:
                command = abridged(command, state, step)
            message_id = f"{state.run}/{command.call}/{command.attempt}/{step.call.sent_at}"
            parent, lane = traceparent_of(state, step), lane_name(state.origin)
            send = partial(self._bus.send, step.queue, command, message_id, parent, lane)
            await self._sender.send(step.queue, send)
