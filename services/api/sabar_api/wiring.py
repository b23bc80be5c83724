"""The stores and components that routes ask for, as FastAPI dependencies.

A route names what it uses, as in `audit: TheAudit`. Each dependency is one shallow async call,
since FastAPI resolves them on every request.
"""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, Request

from sabar.blocks.base import Catalog
from sabar.runtime.hosting.caches import Caches
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.hosting.shutdown import Shutdown
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.runs.approval_decisions import ApprovalDecisions
from sabar.runtime.runs.erasure.on_request import ErasureRequests
from sabar.runtime.runs.forks import Forks
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.runs.start import RunStarter
from sabar.runtime.runs.waiter import RunWaiter
from sabar.runtime.runs.watcher import Watchers
from sabar.runtime.storage.approvals import Approvals
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.budgets import Budgets
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.documents import Documents
from sabar.runtime.storage.evaluations import Evaluations
from sabar.runtime.storage.keys import Keys
from sabar.runtime.storage.memories import Memories
from sabar.runtime.storage.rates import Rates
from sabar.runtime.storage.retention import Retentions
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.sessions import Sessions
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.table_edits import TableEdits
from sabar.runtime.storage.tables import Tables
from sabar.runtime.storage.tombstones import Tombstones
from sabar.runtime.storage.users import Users
from sabar.runtime.storage.workflows import Workflows


def _provide(get: Callable[[Platform], object]) -> Any:
    async def dependency(request: Request) -> object:
        return get(request.app.state.platform)

    return Depends(dependency)


TheApprovals = Annotated[Approvals, _provide(lambda platform: platform.approvals)]
TheAudit = Annotated[Audit, _provide(lambda platform: platform.audit)]
TheBlobs = Annotated[Blobs, _provide(lambda platform: platform.blobs)]
TheBudgets = Annotated[Budgets, _provide(lambda platform: platform.budgets)]
TheBus = Annotated[Bus, _provide(lambda platform: platform.bus)]
TheCaches = Annotated[Caches, _provide(lambda platform: platform.caches)]
TheCatalog = Annotated[Catalog, _provide(lambda platform: platform.catalog)]
TheConnections = Annotated[Connections, _provide(lambda platform: platform.connections)]
TheConversations = Annotated[Conversations, _provide(lambda platform: platform.conversations)]
TheDecisions = Annotated[ApprovalDecisions, _provide(lambda platform: platform.decisions)]
TheDocuments = Annotated[Documents, _provide(lambda platform: platform.documents)]
TheErasureRequests = Annotated[
    ErasureRequests, _provide(lambda platform: platform.erasure_requests)
]
TheEvaluations = Annotated[Evaluations, _provide(lambda platform: platform.evaluations)]
TheForks = Annotated[Forks, _provide(lambda platform: platform.forks)]
TheKeys = Annotated[Keys, _provide(lambda platform: platform.keys)]
TheLog = Annotated[RunLog, _provide(lambda platform: platform.log)]
TheMemories = Annotated[Memories, _provide(lambda platform: platform.memories)]
TheRates = Annotated[Rates, _provide(lambda platform: platform.rates)]
TheRetentions = Annotated[Retentions, _provide(lambda platform: platform.retentions)]
TheSessions = Annotated[Sessions, _provide(lambda platform: platform.sessions)]
TheSettings = Annotated[Settings, _provide(lambda platform: platform.settings)]
TheShutdown = Annotated[Shutdown, _provide(lambda platform: platform.shutdown)]
TheSignaller = Annotated[Signaller, _provide(lambda platform: platform.signaller)]
TheStarter = Annotated[RunStarter, _provide(lambda platform: platform.starter)]
TheSummaries = Annotated[Summaries, _provide(lambda platform: platform.summaries)]
TheTableEdits = Annotated[TableEdits, _provide(lambda platform: platform.table_edits)]
TheTables = Annotated[Tables, _provide(lambda platform: platform.tables)]
TheTombstones = Annotated[Tombstones, _provide(lambda platform: platform.tombstones)]
TheUsers = Annotated[Users, _provide(lambda platform: platform.users)]
TheWaiter = Annotated[RunWaiter, _provide(lambda platform: platform.waiter)]
TheWatchers = Annotated[Watchers, _provide(lambda platform: platform.watchers)]
TheWorkflows = Annotated[Workflows, _provide(lambda platform: platform.workflows)]
