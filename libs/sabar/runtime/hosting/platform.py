"""What a process shares among its services, and what a service gives in return."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter

from sabar.blocks.catalog import installed_blocks
from sabar.contracts import subjects
from sabar.contracts.messages import Message
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.servers import mongo_options, nats_options
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.hosting.web.fast_routes import FastRoute
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.observability.telemetry import Telemetry
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Keyring
from sabar.runtime.storage.approvals import Approvals
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.backlogs import Backlogs
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.budgets import Budgets
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.database import Database
from sabar.runtime.storage.documents import Documents
from sabar.runtime.storage.evaluations import Evaluations
from sabar.runtime.storage.idempotency import IdempotentRequests
from sabar.runtime.storage.keys import Keys
from sabar.runtime.storage.masks import Masks
from sabar.runtime.storage.memories import Memories
from sabar.runtime.storage.migrations import migrate
from sabar.runtime.storage.rates import Rates
from sabar.runtime.storage.retention import Retentions
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.sessions import Sessions
from sabar.runtime.storage.signals import Signals
from sabar.runtime.storage.summaries import Summaries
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
    """It makes the streams in NATS, for every service."""


class Platform:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.catalog = installed_blocks()
        self.telemetry = Telemetry()
        self.egress = Egress()
        self.database = Database(mongo_options(settings), settings.mongo_database)
        self.blobs = Blobs(self.database)
        self.documents = Documents(self.database, self.blobs)
        self.log = RunLog(self.database, self.blobs)
        self.summaries = Summaries(self.database, self.blobs, settings.check_seconds)
        self.backlogs = Backlogs(self.summaries.scheduling, settings.max_backlog_runs)
        self.conversations = Conversations(self.database, self.blobs, self.summaries, self.log)
        self.memories = Memories(self.database, self.blobs)
        self.workspaces = Workspaces(self.database)
        self.tables = Tables(self.database, settings)
        self.table_edits = TableEdits(self.database, self.tables, settings)
        self.masks = Masks(self.database)
        self.signals = Signals(self.database)
        self.approvals = Approvals(self.database, self.blobs, settings.check_seconds)
        self.evaluations = Evaluations(self.database)
        self.keys = Keys(self.database)
        self.users = Users(self.database)
        self.sessions = Sessions(self.database, self.users)
        self.audit = Audit(self.database)
        self.budgets = Budgets(self.database)
        self.rates = Rates(self.database)
        self.retentions = Retentions(self.database)
        self.connections = Connections(self.database, Keyring(settings.keys))
        self.workflows = Workflows(self.database, self.catalog)
        self.tombstones = Tombstones(self.database)
        self.idempotent_requests = IdempotentRequests(self.database)
        self.bus = Bus(nats_options(settings), settings.nats_replicas, self.blobs)
        self.bus.on_hint(subjects.CHANGED, Message, lambda _: self._clear_caches())
        self.services: set[str] = set()
        """Those that this process runs."""
        self.ready = False
        self.closing = asyncio.Event()
        self.closes_at = math.inf
        """On the monotonic clock: when requests that are still open will be cut off."""
        self.waiters: Counter[tuple[str, str]] = Counter()
        """By organisation and workflow, the callers that wait here for a run."""

    def begin_closing(self) -> None:
        self.closes_at = min(self.closes_at, time.monotonic() + int(self.settings.drain_seconds))
        self.closing.set()

    async def prepare(self) -> None:
        await retry_on_outage(lambda: migrate(self.database, self.settings.lease_seconds))
        await retry_on_outage(self.budgets.prepare)
        await retry_on_outage(self.rates.prepare)
        await retry_on_outage(self.evaluations.prepare)
        await retry_on_outage(self.tables.prepare)
        stores = self.blobs, self.summaries, self.signals, self.keys, self.connections, self.audit
        for store in (*stores, self.workflows, self.conversations, self.memories, self.approvals):
            await retry_on_outage(store.prepare)
        await retry_on_outage(self.documents.prepare)
        await retry_on_outage(self.workspaces.prepare)
        await retry_on_outage(self.tombstones.prepare)
        await retry_on_outage(self.idempotent_requests.prepare)

    async def announce_change(self) -> None:
        self._clear_caches()
        await self.bus.hint(subjects.CHANGED, Message())

    def _clear_caches(self) -> None:
        for store in (self.keys, self.sessions, self.connections, self.workflows, self.tombstones):
            store.cache.clear()
        self.budgets.changed()

    async def close(self) -> None:
        await self.bus.close()
        await self.egress.close()
        self.database.close()
        self.telemetry.close()
