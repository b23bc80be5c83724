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
from sabar.runtime.bus import Bus
from sabar.runtime.database import Database
from sabar.runtime.egress import Egress
from sabar.runtime.migrations import migrate
from sabar.runtime.outages import outlast
from sabar.runtime.secrets import Keyring
from sabar.runtime.servers import mongo_options, nats_options
from sabar.runtime.settings import Settings
from sabar.runtime.stores.approvals import Approvals
from sabar.runtime.stores.audit import Audit
from sabar.runtime.stores.backlogs import Backlogs
from sabar.runtime.stores.blobs import Blobs
from sabar.runtime.stores.budgets import Budgets
from sabar.runtime.stores.connections import Connections
from sabar.runtime.stores.conversations import Conversations
from sabar.runtime.stores.documents import Documents
from sabar.runtime.stores.evaluations import Evaluations
from sabar.runtime.stores.idempotency import IdempotentRequests
from sabar.runtime.stores.keys import Keys
from sabar.runtime.stores.log import RunLog
from sabar.runtime.stores.masks import Masks
from sabar.runtime.stores.memories import Memories
from sabar.runtime.stores.rates import Rates
from sabar.runtime.stores.retention import Retentions
from sabar.runtime.stores.sessions import Sessions
from sabar.runtime.stores.signals import Signals
from sabar.runtime.stores.summaries import Summaries
from sabar.runtime.stores.table_edits import TableEdits
from sabar.runtime.stores.tables import Tables
from sabar.runtime.stores.tombstones import Tombstones
from sabar.runtime.stores.users import Users
from sabar.runtime.stores.workflows import Workflows
from sabar.runtime.stores.workspaces import Workspaces
from sabar.runtime.telemetry import Telemetry
from sabar.runtime.web.shortcuts import Shortcut

Job = Callable[[], Coroutine[Any, Any, None]]


@dataclass(frozen=True)
class Service:
    """What the function behind a `sabar.services` entry point returns."""

    routers: Sequence[APIRouter] = ()
    shortcuts: Sequence[Shortcut] = ()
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
        self.backlogs = Backlogs(self.summaries.table, settings.max_backlog_runs)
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
        await outlast(lambda: migrate(self.database, self.settings.lease_seconds))
        await outlast(self.budgets.prepare)
        await outlast(self.rates.prepare)
        await outlast(self.evaluations.prepare)
        await outlast(self.tables.prepare)
        stores = self.blobs, self.summaries, self.signals, self.keys, self.connections, self.audit
        for store in (*stores, self.workflows, self.conversations, self.memories, self.approvals):
            await outlast(store.prepare)
        await outlast(self.documents.prepare)
        await outlast(self.workspaces.prepare)
        await outlast(self.tombstones.prepare)
        await outlast(self.idempotent_requests.prepare)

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
