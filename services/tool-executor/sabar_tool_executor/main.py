"""Wire the tool executor's components."""

from functools import partial

from sabar.contracts.channels import RECEIVE, REPLY
from sabar.contracts.documents import READ_DOCUMENT
from sabar.contracts.sso import AskProvider
from sabar.contracts.subjects import SERVER_CHECK, Queue
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.connections.pool import ClientPool
from sabar.runtime.connections.throttle import Throttle
from sabar.runtime.hosting.call_memory import CallLanes
from sabar.runtime.hosting.memory_budget import MemoryLane
from sabar.runtime.hosting.platform import Job, Platform, Service
from sabar.runtime.hosting.wiring import call_queues, sso_secrets
from sabar.runtime.messaging.connection_checks import ConnectionChecks
from sabar.runtime.messaging.shared_subjects import OtherRequest
from sabar.runtime.oauth.consent import ConsentRequests
from sabar.runtime.sandbox.runner import Runner
from sabar.runtime.storage.polls.timers import PollTimers
from sabar.runtime.storage.stored_results import StoredResults
from sabar_tool_executor.action_context import ActionContexts
from sabar_tool_executor.apis.reader import DescriptionReader
from sabar_tool_executor.channels.incoming import ReceiveMessage
from sabar_tool_executor.channels.outgoing import SendReply
from sabar_tool_executor.channels.stores import ChannelStores
from sabar_tool_executor.claims import Claims
from sabar_tool_executor.code.sandbox import CallSandbox
from sabar_tool_executor.code.transform_trials import TransformTrials
from sabar_tool_executor.executor import Executor
from sabar_tool_executor.kept_data import CallKeptData
from sabar_tool_executor.mcp.closer import SessionCloser
from sabar_tool_executor.personal_consent import PersonalConsent
from sabar_tool_executor.polls.poll import PollRunner
from sabar_tool_executor.polls.poller import Poller
from sabar_tool_executor.search.indexer import Indexer
from sabar_tool_executor.search.read_document import ReadDocument
from sabar_tool_executor.search.service import SearchService
from sabar_tool_executor.sso.requests import SsoRequests
from sabar_tool_executor.tool_discovery import ToolDiscovery

_RESPONSE_DISK_BYTES = 4 * 1024**3


def build(platform: Platform) -> Service:
    bus, settings, loops = platform.bus, platform.settings, list[Job]()
    prepare = list[Job]()
    if settings.pool != "sandbox":
        contexts = action_contexts(platform)
        network = executor(platform, Queue.NETWORK, contexts)
        checks = ConnectionChecks(
            bus, platform.connections, platform.egress, settings, SERVER_CHECK
        )
        loops += [network.worker.run, contexts.pool.run, checks.run]
        loops.append(checks.serve_subscriptions)
        loops += [ToolDiscovery(bus, network).run, indexer(platform).run]
        loops.append(session_closer(platform).run)
        loops.append(partial(contexts.descriptions.serve, bus))
        consents = ConsentRequests(bus, platform.connections, platform.egress, settings)
        sso = SsoRequests(sso_secrets(platform), platform.egress)
        loops.append(partial(consents.run, OtherRequest(AskProvider, "sso", sso.answer)))
        polls = poller(platform, contexts)
        prepare.append(polls.prepare)
        loops.append(polls.run)
    if settings.pool != "network":
        runner = Runner(settings)
        contexts = action_contexts(platform, runner)
        sandbox = executor(platform, Queue.SANDBOX, contexts)
        loops += [sandbox.worker.run, contexts.pool.run, TransformTrials(bus, runner).run]
    return Service(prepare=prepare, loops=loops)


def poller(platform: Platform, contexts: ActionContexts) -> Poller:
    settings, workflows = platform.settings, platform.workflows
    starter = platform.event_starter("tool-executor")
    runner = PollRunner(
        platform.poll_cursors,
        contexts,
        platform.backlogs,
        starter,
        platform.channel_tasks,
        settings,
        platform.gate,
    )
    timers = PollTimers(workflows.table, settings.lease_seconds)
    return Poller(timers, workflows, platform.catalog, runner)


def action_contexts(platform: Platform, runner: Runner | None = None) -> ActionContexts:
    egress, settings, connections = platform.egress, platform.settings, platform.connections
    memory = platform.memory_budget.responses
    return ActionContexts(
        limits=settings,
        egress=egress,
        connections=connections,
        pool=ClientPool(partial(ConnectionNetwork, egress, settings), connections.open),
        descriptions=DescriptionReader(
            platform.operations, connections, platform.blobs, egress, settings
        ),
        files_of=platform.files.for_call,
        blobs=platform.blobs,
        lanes=CallLanes(
            MemoryLane(memory.capacity),
            memory,
            MemoryLane(_RESPONSE_DISK_BYTES),
            platform.blobs.pacer,
        ),
        sandbox_of=partial(CallSandbox, platform.files, platform.workspaces, settings, runner),
        search_of=search_service(platform).for_call,
        kept_of=partial(CallKeptData, platform.stored_values, platform.table_calls),
        mcp_sessions=platform.mcp_sessions,
        throttle=Throttle(platform.database, settings, platform.shutdown.begun),
        channels=ChannelStores(
            platform.messenger,
            platform.channel_accounts,
            platform.conversations,
            platform.decisions,
        ),
        consent=PersonalConsent(
            connections, platform.channel_tasks, settings.public_url, settings.consent_seconds
        ),
    )


def session_closer(platform: Platform) -> SessionCloser:
    return SessionCloser(
        platform.mcp_sessions,
        platform.log,
        platform.connections,
        platform.egress,
        platform.settings,
    )


def search_service(platform: Platform) -> SearchService:
    return SearchService(platform.documents, platform.files, platform.bus, platform.settings)


def indexer(platform: Platform) -> Indexer:
    return Indexer(platform.documents, platform.blobs, platform.bus, platform.settings)


def build_claims(platform: Platform) -> Claims:
    results = StoredResults(platform.blobs, platform.log.values, platform.first_release)
    return Claims(platform.database, results, platform.settings.lease_seconds)


def executor(platform: Platform, queue: Queue, contexts: ActionContexts) -> Executor:
    settings = platform.settings
    return Executor(
        call_queues(platform),
        platform.telemetry.tracer("tool-executor"),
        queue,
        {
            **platform.catalog,
            READ_DOCUMENT: ReadDocument,
            RECEIVE: ReceiveMessage,
            REPLY: SendReply,
        },
        contexts,
        build_claims(platform),
        platform.shutdown.begun,
        settings.sandbox_slots if queue is Queue.SANDBOX else None,
        gate=platform.gate,
    )
