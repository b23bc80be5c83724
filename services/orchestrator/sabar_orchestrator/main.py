"""Build the orchestrator from its components."""

from functools import partial

from pydantic import TypeAdapter

from sabar.contracts import subjects
from sabar.contracts.messages import BacklogGrew, Inbound, Message, RunStopped
from sabar.contracts.subjects import Queue
from sabar.runtime.finding.backfill import Backfill
from sabar.runtime.hosting.platform import Job, Platform, Service
from sabar.runtime.hosting.wiring import call_queues
from sabar.runtime.messaging.worker import Delivery, Worker
from sabar.runtime.runs.replacements.children import InheritedChildren
from sabar.runtime.storage.schedule_states import ScheduleStates
from sabar_orchestrator.admission import Admission
from sabar_orchestrator.agent_memory import AgentMemory
from sabar_orchestrator.call_publisher import CallPublisher
from sabar_orchestrator.child_runs import ChildRuns
from sabar_orchestrator.commit_effects import CommitEffects
from sabar_orchestrator.connection_sweeper import ConnectionSweeper
from sabar_orchestrator.decider import Decider
from sabar_orchestrator.deletions import finish_deletions
from sabar_orchestrator.driver import Driver
from sabar_orchestrator.evaluation_rows import EvaluationRows
from sabar_orchestrator.evaluator import Evaluator
from sabar_orchestrator.family import RunFamily
from sabar_orchestrator.gauges import measure_backlogs
from sabar_orchestrator.late_messages import drop_if_erased
from sabar_orchestrator.leftovers import sweep_leftovers
from sabar_orchestrator.memory_sweeper import MemorySweeper
from sabar_orchestrator.memory_turns import MemoryTurns
from sabar_orchestrator.memory_writer import MemoryWriter
from sabar_orchestrator.outage_gauges import measure_outages
from sabar_orchestrator.outage_sweeper import OutageSweeper
from sabar_orchestrator.overflow_sweeper import OverflowSweeper
from sabar_orchestrator.parked_sweeper import ParkedSweeper
from sabar_orchestrator.partial_replies import PartialReplies
from sabar_orchestrator.pause_gate import PauseGate
from sabar_orchestrator.queue_monitor import QueueMonitor
from sabar_orchestrator.retention import RetentionSweeper
from sabar_orchestrator.rollups import keep_rollups
from sabar_orchestrator.sweeper import Sweeper
from sabar_orchestrator.wiring import build_failure_reporter

_SERVICE = "orchestrator"


def build(platform: Platform) -> Service:
    bus, settings = platform.bus, platform.settings
    driver, evaluator = build_driver(platform), _evaluator(platform)
    admission = Admission(platform.summaries, driver, bus, settings.workflow_concurrency)
    bus.on_hint(subjects.BACKLOG, BacklogGrew, admission.notice, group=_SERVICE)
    bus.on_hint(subjects.EVALUATION_DUE, Message, evaluator.notice, group=_SERVICE)
    held = build_connection_sweeper(platform)
    bus.on_hint(subjects.CHANGED, Message, held.notice, group=_SERVICE)
    overflow = OverflowSweeper(platform.overflow, bus, settings.lease_seconds)
    bus.on_hint(subjects.STOPPED, RunStopped, overflow.notice, group=_SERVICE)
    return Service(
        loops=[
            *_run_workers(platform, driver),
            build_memory_writer(platform).worker.run,
            _child_runs(platform).worker.run,
            evaluator.run,
            held.run,
            overflow.run,
            admission.run,
            admission.watch_backlogs,
            *_sweepers(platform),
        ],
        gauges=[
            partial(measure_outages, platform.connection_health, platform.summaries.outages),
            partial(measure_backlogs, bus, platform.backlogs, platform.parked),
        ],
        keeps_streams=True,
    )


def build_driver(platform: Platform) -> Driver:
    summaries, workflows, bus = platform.summaries, platform.workflows, platform.bus
    conversations, settings, memory = platform.conversations, platform.settings, _memory(platform)
    replies, family = PartialReplies(workflows, bus), RunFamily(summaries, platform.signaller)
    succeeded = ScheduleStates(workflows, summaries, platform.signals).record_success
    return Driver(
        platform.log,
        Decider(workflows, summaries, conversations, platform.forks, memory, replies, settings),
        CallPublisher(workflows, bus, settings.lease_seconds, platform.first_release),
        CommitEffects(
            summaries,
            platform.approvals,
            conversations,
            memory,
            family,
            bus,
            succeeded,
            platform.channel_tasks,
            build_failure_reporter(platform).report,
        ),
        platform.signals,
        platform.telemetry.tracer(_SERVICE),
        settings,
        platform.memory_budget.runs,
        PauseGate(workflows, summaries.scheduling, platform.signaller),
    )


def build_memory_writer(platform: Platform) -> MemoryWriter:
    tracer, turns = platform.telemetry.tracer(_SERVICE), _memory(platform).turns
    return MemoryWriter(call_queues(platform), tracer, platform.memories, turns)


def build_sweeper(platform: Platform) -> Sweeper:
    scheduling = platform.summaries.scheduling
    return Sweeper(scheduling, platform.signals, platform.parked, platform.bus, platform.settings)


def build_connection_sweeper(platform: Platform) -> ConnectionSweeper:
    held, changed_at = platform.summaries.held, platform.connections.changed_at
    return ConnectionSweeper(held, changed_at, platform.bus, platform.settings)


def build_memory_sweeper(platform: Platform) -> MemorySweeper:
    return MemorySweeper(_memory(platform), platform.log, platform.settings)


def build_retention_sweeper(platform: Platform) -> RetentionSweeper:
    idle = platform.settings.lease_seconds / 2
    return RetentionSweeper(
        platform.retentions, platform.eraser, platform.definition_eraser, platform.blobs, idle
    )


def _run_workers(platform: Platform, driver: Driver) -> list[Job]:
    async def handle(message: Inbound, delivery: Delivery) -> None:
        if not await drop_if_erased(platform.summaries, platform.signals, message, delivery):
            await driver.handle(message)

    schema: TypeAdapter[Inbound] = TypeAdapter(Inbound)
    bus, parked, settings = platform.bus, platform.parked, platform.settings
    # Starts have their own queue and fewer slots, so the steps of started runs go first.
    start_slots = max(1, settings.slots // 4)
    return [
        Worker(bus, parked, settings, Queue.RESULTS, schema, handle).run,
        Worker(bus, parked, settings, Queue.STARTS, schema, handle, start_slots).run,
    ]


def _sweepers(platform: Platform) -> list[Job]:
    bus, settings = platform.bus, platform.settings
    sweeper, retention = build_sweeper(platform), build_retention_sweeper(platform)
    return [
        sweeper.watch_runs,
        sweeper.watch_signals,
        ParkedSweeper(platform.parked, platform.signals, bus, settings).run,
        build_memory_sweeper(platform).run,
        OutageSweeper(
            platform.summaries.outages, platform.connection_health, bus, settings.check_seconds
        ).run,
        QueueMonitor(
            bus, platform.queue_reports, settings.lease_seconds, settings.nats_replicas
        ).run,
        retention.watch_marked,
        Backfill(platform.database, platform.summaries, platform.log, platform.listings).run,
        retention.watch_expired,
        partial(finish_deletions, platform.workflow_deleter, settings.lease_seconds / 4),
        partial(keep_rollups, platform.summaries.rollups, platform.first_release),
        partial(sweep_leftovers, platform.blobs, platform.tables),
    ]


def _memory(platform: Platform) -> AgentMemory:
    turns = MemoryTurns(platform.memories.queues, platform.bus)
    return AgentMemory(
        platform.memories, platform.conversations, platform.workflows, turns, platform.settings
    )


def _child_runs(platform: Platform) -> ChildRuns:
    return ChildRuns(
        call_queues(platform),
        platform.telemetry.tracer(_SERVICE),
        catalog=platform.catalog,
        workflows=platform.workflows,
        log=platform.log,
        tombstones=platform.tombstones,
        starter=platform.starter,
        signaller=platform.signaller,
        family=RunFamily(platform.summaries, platform.signaller),
        inherited=InheritedChildren(platform.replacer, platform.summaries),
        limits=platform.settings,
        scheduling=platform.summaries.scheduling,
    )


def _evaluator(platform: Platform) -> Evaluator:
    evaluations, settings = platform.evaluations, platform.settings
    rows = EvaluationRows(
        evaluations,
        platform.summaries,
        platform.log,
        platform.tables,
        platform.starter,
        platform.signaller,
        settings,
    )
    return Evaluator(
        evaluations, platform.workflows, rows, settings.lease_seconds, settings.upgrade_wait_seconds
    )
