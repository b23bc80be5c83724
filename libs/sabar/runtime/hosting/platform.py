"""The wiring of a process: `Platform`, which its services share, and the `Service` each builds."""

from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from fastapi import APIRouter

from sabar.blocks.catalog import installed_blocks
from sabar.runtime.apis.operations import Operations
from sabar.runtime.channels.messenger import Messenger
from sabar.runtime.channels.speaker_limits import SpeakerLimits
from sabar.runtime.circuits.gate import Gate
from sabar.runtime.finding.listings import Listings
from sabar.runtime.hosting.caches import Caches
from sabar.runtime.hosting.memory_budget import MemoryBudget, MemoryLane
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.servers import mongo_options, nats_options
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.hosting.shutdown import Shutdown
from sabar.runtime.hosting.web.bodies import Bodies
from sabar.runtime.hosting.web.fast_routes import FastRoute
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.oauth.tokens import AccessTokens
from sabar.runtime.observability.telemetry import Telemetry
from sabar.runtime.runs.approval_decisions import ApprovalDecisions
from sabar.runtime.runs.erasure.definitions import DefinitionEraser
from sabar.runtime.runs.erasure.eraser import RunEraser
from sabar.runtime.runs.erasure.on_request import ErasureRequests
from sabar.runtime.runs.erasure.stored_data import StoredData
from sabar.runtime.runs.erasure.workflows import WorkflowDeleter
from sabar.runtime.runs.files import FileAccess
from sabar.runtime.runs.forks import Forks
from sabar.runtime.runs.replacements.checks import ReplacementChecks
from sabar.runtime.runs.replacements.replacer import Replacer
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.runs.start import RunStarter
from sabar.runtime.runs.trigger_events import EventStarter
from sabar.runtime.runs.waiter import RunWaiter
from sabar.runtime.runs.watcher import Watchers
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secret_files import SecretFiles
from sabar.runtime.security.secrets import Keyring
from sabar.runtime.storage.alerts import Alerts
from sabar.runtime.storage.api_descriptions import ApiDescriptions
from sabar.runtime.storage.approvals import Approvals
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.backlogs import Backlogs
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.budgets import Budgets
from sabar.runtime.storage.channel_accounts import ChannelAccounts
from sabar.runtime.storage.channel_refusals import ChannelRefusals
from sabar.runtime.storage.channel_tasks import ChannelTasks
from sabar.runtime.storage.connection_health import ConnectionHealth
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.cut_off_writes import CutOffWrites
from sabar.runtime.storage.database import Database
from sabar.runtime.storage.documents import Documents
from sabar.runtime.storage.evaluations import Evaluations
from sabar.runtime.storage.failure_reports import FailureReports
from sabar.runtime.storage.first_release import FirstRelease
from sabar.runtime.storage.grants import Grants
from sabar.runtime.storage.idempotency import IdempotentRequests
from sabar.runtime.storage.keys import Keys
from sabar.runtime.storage.last_heard import LastHeard
from sabar.runtime.storage.masks import Masks
from sabar.runtime.storage.mcp_sessions import McpSessions
from sabar.runtime.storage.memories import Memories
from sabar.runtime.storage.message_bodies import MessageBodies
from sabar.runtime.storage.migrations import migrate
from sabar.runtime.storage.overflow import Overflow
from sabar.runtime.storage.parked_messages import ParkedMessages
from sabar.runtime.storage.polls.cursors import PollCursors
from sabar.runtime.storage.queue_reports import QueueReports
from sabar.runtime.storage.rates import Rates
from sabar.runtime.storage.receipts import Receipts
from sabar.runtime.storage.retention import Retentions
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.sent_parts import SentParts
from sabar.runtime.storage.sessions import Sessions
from sabar.runtime.storage.signals import Signals
from sabar.runtime.storage.stored_results import StoredResults
from sabar.runtime.storage.stored_values import StoredValues
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.table_calls import TableCalls
from sabar.runtime.storage.table_edits import TableEdits
from sabar.runtime.storage.tables import Tables
from sabar.runtime.storage.tombstones import Tombstones
from sabar.runtime.storage.users import Users
from sabar.runtime.storage.workflows import Workflows
from sabar.runtime.storage.workspaces import Workspaces

Job = Callable[[], Coroutine[Any, Any, None]]


@dataclass(frozen=True)
class Service:
    """What the function behind a `sabar.services` entry point returns."""

    routers: Sequence[APIRouter] = ()
    shortcuts: Sequence[FastRoute] = ()
    prepare: Sequence[Job] = ()
    """Run once MongoDB answers, before the service is ready."""
    loops: Sequence[Job] = ()
    """Run until cancelled."""
    gauges: Sequence[Job] = ()
    """Run when Prometheus reads the metrics."""
    keeps_streams: bool = False
    """Whether this service creates the streams in NATS, for every service."""


class _Indexed(Protocol):
    async def prepare(self) -> None: ...


class Platform:
    """Build the stores, the bus and the shared components of a process, once each.

    Only wiring knows this class. Everything else is handed the parts that it uses.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.catalog = installed_blocks()
        self.memory_budget = MemoryBudget(settings.memory_budget_bytes)
        self.telemetry = Telemetry(settings.ca_file)
        self.egress = Egress(proxy=settings.proxy, ca_file=settings.ca_file)
        self.database = Database(mongo_options(settings), settings.mongo_database)
        self.first_release = FirstRelease(self.database, settings.upgrade_wait_seconds)
        self.blobs = Blobs(self.database)
        self.documents = Documents(self.database, self.blobs)
        self.log = RunLog(self.database, self.blobs, self.first_release)
        self.workflows = Workflows(self.database, self.catalog)
        self.masks = Masks(self.database)
        self.listings = Listings(self.workflows, self.masks)
        self.summaries = Summaries(
            self.database, self.blobs, settings.check_seconds, self.first_release, self.listings
        )
        self.backlogs = Backlogs(self.summaries.scheduling, settings.max_backlog_runs)
        self.conversations = Conversations(self.database, self.blobs, self.summaries, self.log)
        self.memories = Memories(self.database, self.blobs)
        self.workspaces = Workspaces(self.database)
        self.mcp_sessions = McpSessions(self.database)
        self.tables = Tables(self.database, settings)
        self.table_edits = TableEdits(self.database, self.tables, settings)
        self.receipts = Receipts(self.database)
        self.table_calls = TableCalls(self.database, self.tables, self.receipts, settings)
        self.stored_values = StoredValues(self.database, self.receipts, settings)
        self.overflow = Overflow(self.database, self.first_release)
        self.parked = ParkedMessages(self.database, self.blobs, self.overflow)
        self.queue_reports = QueueReports(self.database)
        self.signals = Signals(self.database)
        self.pauses = self.workflows.pauses
        self.approvals = Approvals(self.database, self.blobs, settings.check_seconds, self.pauses)
        self.evaluations = Evaluations(self.database)
        self.alerts = Alerts(self.database)
        self.failure_reports = FailureReports(self.database, self.summaries.erasure)
        self.keys = Keys(self.database)
        self.users = Users(self.database)
        self.sessions = Sessions(self.database, self.users)
        self.audit = Audit(self.database)
        self.budgets = Budgets(self.database)
        self.rates = Rates(self.database)
        self.retentions = Retentions(self.database)
        self.api_descriptions = ApiDescriptions(self.database)
        self.operations = Operations(self.api_descriptions)
        keyring = Keyring(settings.keys)
        grants = Grants(self.database, keyring)
        self.tokens = AccessTokens(grants, self.egress, settings, settings.public_url)
        self.connection_health = ConnectionHealth(self.database)
        self.secret_files = SecretFiles(settings.secrets_dir)
        self.connections = Connections(self.database, keyring, self.tokens, self.secret_files)
        self.gate = Gate(self.connection_health, self.connections, self.first_release, settings)
        self.poll_cursors = PollCursors(self.database)
        self.tombstones = Tombstones(self.database)
        self.idempotent_requests = IdempotentRequests(self.database)
        bodies = MessageBodies(self.blobs, self.log.values, self.first_release)
        self.bus = Bus(nats_options(settings), settings.nats_replicas, bodies)
        self.services: set[str] = set()
        """The names of the services that this process runs."""
        self.ready = False
        self.shutdown = Shutdown(settings.drain_seconds)
        disk = MemoryLane(settings.body_disk_bytes)
        self.bodies = Bodies(
            self.memory_budget.requests, disk, settings, self.shutdown, self.blobs.pacer
        )
        cached = self.keys, self.sessions, self.connections, self.workflows, self.tombstones
        self.caches = Caches(
            self.bus,
            [
                *(each.cache.clear for each in (*cached, self.pauses)),
                self.budgets.changed,
                self.tokens.forget,
            ],
        )
        self._build_channel_components()
        self._build_run_components()
        self._build_replacer()
        self._build_erasure_components()

    def _build_channel_components(self) -> None:
        self.channel_accounts = ChannelAccounts(self.database, self.users)
        self.channel_tasks = ChannelTasks(self.database)
        self.channel_refusals = ChannelRefusals(self.workflows.table)
        self.sent_parts = SentParts(self.database)
        self.last_heard = LastHeard(self.database)
        self.messenger = Messenger(self.rates, self.sent_parts, self.last_heard)

    def event_starter(self, service: str) -> EventStarter:
        limits = SpeakerLimits(self.rates, self.summaries, self.channel_tasks)
        return EventStarter(self.starter, self.summaries, self.blobs, limits, service)

    def _build_run_components(self) -> None:
        summaries, log, bus, settings = self.summaries, self.log, self.bus, self.settings
        self.starter = RunStarter(summaries, self.conversations, bus, self.telemetry)
        self.waiter = RunWaiter(
            self.starter,
            summaries,
            log,
            self.backlogs,
            bus,
            self.shutdown,
            settings.workflow_concurrency,
            self.pauses,
        )
        self.signaller = Signaller(self.signals, log, bus)
        self.watchers = Watchers(log, self.workflows, bus)
        self.files = FileAccess(self.blobs, self.workspaces, self.conversations, log, settings)
        self.decisions = ApprovalDecisions(
            self.approvals, log, summaries, self.workflows, self.audit, self.signaller, settings
        )
        self.forks = Forks(
            summaries,
            log,
            self.blobs,
            self.masks,
            self.workspaces,
            self.files,
            self.signaller,
            bus,
            self.telemetry,
        )

    def _build_replacer(self) -> None:
        summaries, log, workflows = self.summaries, self.log, self.workflows
        results = StoredResults(self.blobs, log.values, self.first_release)
        writes = CutOffWrites(self.database, results)
        self.replacer = Replacer(
            ReplacementChecks(summaries, log, workflows, writes, self.settings),
            summaries,
            log,
            workflows,
            self.memories,
            self.signaller,
            self.bus,
            self.first_release,
            self.settings.lease_seconds,
        )

    def _build_erasure_components(self) -> None:
        summaries, conversations = self.summaries, self.conversations
        data = StoredData(
            claims=self.database.table("claims"),
            receipts=self.receipts,
            log=self.log,
            approvals=self.approvals,
            channel_tasks=self.channel_tasks,
            sent_parts=self.sent_parts,
            consent_links=self.connections.consent_links,
            signals=self.signals,
            parked=self.parked,
            memories=self.memories,
            budgets=self.budgets,
            failure_reports=self.failure_reports,
            masks=self.masks,
            workspaces=self.workspaces,
            tables=self.tables,
            conversations=self.conversations,
            documents=self.documents,
            blobs=self.blobs,
        )
        self.eraser = RunEraser(summaries, self.log, self.blobs, conversations, data)
        self.erasure_requests = ErasureRequests(
            summaries, conversations, self.eraser, self.signaller
        )
        self.definition_eraser = DefinitionEraser(self.workflows, summaries, self.evaluations)
        self.workflow_deleter = WorkflowDeleter(
            tombstones=self.tombstones,
            workflows=self.workflows,
            summaries=self.summaries,
            evaluations=self.evaluations,
            approvals=self.approvals,
            conversations=self.conversations,
            masks=self.masks,
            workspaces=self.workspaces,
            memories=self.memories,
            poll_cursors=self.poll_cursors,
            stored_values=self.stored_values,
            documents=self.documents,
            signaller=self.signaller,
            caches=self.caches,
        )

    async def prepare(self) -> None:
        """Migrate the database, and create the indexes of the stores."""
        await retry_on_outage(lambda: migrate(self.database, self.settings.lease_seconds))
        for store in self._indexed_stores():
            await retry_on_outage(store.prepare)

    def _indexed_stores(self) -> Sequence[_Indexed]:
        return (
            self.alerts,
            self.api_descriptions,
            self.approvals,
            self.audit,
            self.blobs,
            self.budgets,
            self.channel_accounts,
            self.channel_tasks,
            self.connection_health,
            self.connections,
            self.conversations,
            self.documents,
            self.evaluations,
            self.failure_reports,
            self.first_release,
            self.log.histories,
            self.idempotent_requests,
            self.keys,
            self.log.values,
            self.mcp_sessions,
            self.memories,
            self.parked,
            self.poll_cursors,
            self.rates,
            self.sent_parts,
            self.last_heard,
            self.signals,
            self.stored_values,
            self.summaries,
            self.tables,
            self.tombstones,
            self.workflows,
            self.workspaces,
        )

    async def close(self) -> None:
        await self.tokens.close()
        await self.bus.close()
        await self.egress.close()
        self.database.close()
        self.telemetry.close()
