"""Build the API's components, once each, and offer them and the stores as FastAPI dependencies.

A route names what it uses, as in `audit: TheAudit`. Each dependency is one shallow async call,
since FastAPI resolves them on every request.
"""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

from fastapi import Depends, Request

from sabar.blocks.base import Catalog
from sabar.runtime.hosting.caches import Caches
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.hosting.shutdown import Shutdown
from sabar.runtime.hosting.web.bodies import Bodies
from sabar.runtime.hosting.wiring import sso_secrets as build_sso_secrets
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.oauth.personal_grants import PersonalGrants
from sabar.runtime.runs.approval_decisions import ApprovalDecisions
from sabar.runtime.runs.erasure.on_request import ErasureRequests
from sabar.runtime.runs.forks import Forks
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.runs.start import RunStarter
from sabar.runtime.runs.waiter import RunWaiter
from sabar.runtime.runs.watcher import Watchers
from sabar.runtime.security.secrets import Keyring
from sabar.runtime.security.sso_secrets import SsoSecrets
from sabar.runtime.storage.alerts import Alerts
from sabar.runtime.storage.approvals import Approvals
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.backlogs import Backlogs
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.budgets import Budgets
from sabar.runtime.storage.bulk_jobs import BulkJobs
from sabar.runtime.storage.channel_accounts import ChannelAccounts
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.documents import Documents
from sabar.runtime.storage.evaluations import Evaluations
from sabar.runtime.storage.identities import Identities
from sabar.runtime.storage.keys import Keys
from sabar.runtime.storage.memories import Memories
from sabar.runtime.storage.rates import Rates
from sabar.runtime.storage.retention import Retentions
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.schedule_states import ScheduleStates
from sabar.runtime.storage.sessions import Sessions
from sabar.runtime.storage.sso_config import SsoConfigs
from sabar.runtime.storage.stored_values import StoredValues
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.table_edits import TableEdits
from sabar.runtime.storage.tables import Tables
from sabar.runtime.storage.tombstones import Tombstones
from sabar.runtime.storage.users import Users
from sabar.runtime.storage.workflows import Workflows
from sabar_api.alert_rules import AlertRuleManager
from sabar_api.bulk.actions import RunActions
from sabar_api.bulk.requests import BulkRequests
from sabar_api.bulk.runner import BulkRunner
from sabar_api.bulk.single_run import LatestRetries
from sabar_api.chat.guests import Guests
from sabar_api.chat.turns import GuestTurns
from sabar_api.connection_outages import ConnectionOutages
from sabar_api.deletion_impact import DependentsFinder
from sabar_api.described_apis import DescribedApis
from sabar_api.document_uploads import DocumentUploads
from sabar_api.drafts import WorkflowDrafts
from sabar_api.evaluations.start import EvaluationStarter
from sabar_api.fork_planner import ForkPlanner
from sabar_api.generations import Generations
from sabar_api.idempotency import Idempotency
from sabar_api.operation_checks import OperationChecks
from sabar_api.organisation_checks import OrganisationChecks
from sabar_api.people.accounts import Accounts
from sabar_api.people.browser_sessions import BrowserSessions
from sabar_api.people.departures import Departures
from sabar_api.people.invitation_mail import InvitationMailer
from sabar_api.people.links import Links
from sabar_api.people.passwords import SignInAttempts
from sabar_api.run_control import RunControl
from sabar_api.run_launcher import RunLauncher
from sabar_api.run_reader import RunReader
from sabar_api.schedules import ScheduleTurns
from sabar_api.scopes import AccessControl
from sabar_api.sso.administration import SsoAdministration
from sabar_api.sso.admission import Admission
from sabar_api.sso.attempts import SsoAttempts
from sabar_api.sso.code_flow import CodeFlow
from sabar_api.sso.confirmations import Confirmations
from sabar_api.sso.mapped_roles import MappedRoles
from sabar_api.sso.rechecks import Rechecks
from sabar_api.workflow_pauses import WorkflowPauses


@cache
def organisation_checks(platform: Platform) -> OrganisationChecks:
    return OrganisationChecks(
        platform.workflows,
        platform.tables,
        platform.tombstones,
        platform.keys,
        platform.poll_cursors,
    )


@cache
def described_apis(platform: Platform) -> DescribedApis:
    return DescribedApis(platform.operations, platform.connections, platform.bus, platform.settings)


@cache
def operation_checks(platform: Platform) -> OperationChecks:
    return OperationChecks(described_apis(platform), platform.workflows)


@cache
def drafts(platform: Platform) -> WorkflowDrafts:
    return WorkflowDrafts(
        platform.workflows,
        platform.tombstones,
        platform.connections,
        organisation_checks(platform),
        operation_checks(platform),
        platform.workflow_deleter,
        platform.caches,
        platform.catalog,
        platform.settings,
        platform.first_release,
    )


@cache
def dependents(platform: Platform) -> DependentsFinder:
    return DependentsFinder(
        platform.workflows,
        platform.connections,
        platform.tables,
        platform.summaries,
        platform.evaluations,
        platform.keys,
        platform.approvals,
        platform.alerts.rules,
    )


@cache
def alert_rules(platform: Platform) -> AlertRuleManager:
    has_links = platform.settings.public_url is not None
    return AlertRuleManager(
        platform.alerts, platform.workflows, platform.connections, platform.caches, has_links
    )


@cache
def document_uploads(platform: Platform) -> DocumentUploads:
    return DocumentUploads(
        platform.documents,
        platform.blobs,
        platform.workflows,
        platform.audit,
        platform.bus,
        platform.settings,
    )


@cache
def generations(platform: Platform) -> Generations:
    return Generations(platform.tombstones, platform.summaries, platform.workflows)


@cache
def run_launcher(platform: Platform) -> RunLauncher:
    return RunLauncher(
        platform.workflows,
        drafts(platform),
        platform.blobs,
        platform.rates,
        platform.backlogs,
        schedule_runs(platform),
        platform.decisions,
        platform.starter,
        platform.waiter,
    )


@cache
def workflow_pauses(platform: Platform) -> WorkflowPauses:
    return WorkflowPauses(
        platform.workflows,
        platform.summaries.scheduling,
        platform.first_release,
        platform.audit,
        platform.caches,
        platform.bus,
    )


def run_reader(platform: Platform) -> RunReader:
    return RunReader(
        platform.summaries, platform.log, platform.workflows, platform.parked, platform.settings
    )


@cache
def run_control(platform: Platform) -> RunControl:
    return RunControl(
        platform.summaries,
        platform.log,
        platform.conversations,
        generations(platform),
        schedule_runs(platform),
        platform.signaller,
        platform.settings,
    )


@cache
def bulk_jobs(platform: Platform) -> BulkJobs:
    return BulkJobs(platform.database)


@cache
def bulk_actions(platform: Platform) -> RunActions:
    return RunActions(
        platform.summaries,
        platform.workflows,
        generations(platform),
        schedule_runs(platform),
        platform.replacer,
        platform.signaller,
        platform.settings,
    )


@cache
def bulk_requests(platform: Platform) -> BulkRequests:
    return BulkRequests(
        bulk_jobs(platform),
        bulk_actions(platform),
        platform.summaries,
        platform.workflows,
        generations(platform),
        platform.replacer,
    )


@cache
def bulk_runner(platform: Platform) -> BulkRunner:
    return BulkRunner(
        bulk_jobs(platform),
        bulk_actions(platform),
        platform.summaries,
        platform.workflows,
        platform.replacer,
        platform.settings,
    )


@cache
def latest_retries(platform: Platform) -> LatestRetries:
    control, schedules = run_control(platform), schedule_runs(platform)
    return LatestRetries(platform.summaries, control, schedules, platform.replacer, platform.audit)


@cache
def fork_planner(platform: Platform) -> ForkPlanner:
    return ForkPlanner(
        platform.summaries,
        platform.workflows,
        drafts(platform),
        run_reader(platform),
        generations(platform),
        platform.settings,
    )


@cache
def evaluation_starter(platform: Platform) -> EvaluationStarter:
    return EvaluationStarter(
        platform.evaluations,
        platform.workflows,
        drafts(platform),
        platform.tables,
        platform.tombstones,
        platform.bus,
        platform.settings,
    )


@cache
def guest_turns(platform: Platform) -> GuestTurns:
    return GuestTurns(platform.summaries, platform.log, platform.workflows, platform.approvals)


@cache
def links(platform: Platform) -> Links:
    return Links(platform.database, platform.settings)


@cache
def attempts(platform: Platform) -> SignInAttempts:
    return SignInAttempts(platform.database, platform.users, platform.audit, platform.settings)


@cache
def accounts(platform: Platform) -> Accounts:
    return Accounts(
        platform.users, links(platform), attempts(platform), platform.audit, platform.caches
    )


@cache
def browser_sessions(platform: Platform) -> BrowserSessions:
    return BrowserSessions(platform.sessions, platform.users, platform.keys, platform.settings)


@cache
def departures(platform: Platform) -> Departures:
    grants = PersonalGrants(platform.connections)
    return Departures(platform.channel_accounts, grants, platform.keys, links(platform))


@cache
def invitation_mailer(platform: Platform) -> InvitationMailer:
    keyring = Keyring(platform.settings.keys)
    return InvitationMailer(
        platform.connections, keyring, platform.rates, platform.audit, platform.bus
    )


@cache
def sso_secrets(platform: Platform) -> SsoSecrets:
    return build_sso_secrets(platform)


@cache
def code_flow(platform: Platform) -> CodeFlow:
    return CodeFlow(SsoAttempts(platform.database), sso_secrets(platform), platform.bus)


@cache
def mapped_roles(platform: Platform) -> MappedRoles:
    sso = sso_secrets(platform)
    return MappedRoles(
        sso.configs,
        sso.identities,
        platform.users,
        departures(platform),
        platform.audit,
        platform.caches,
    )


@cache
def confirmations(platform: Platform) -> Confirmations:
    roles = mapped_roles(platform)
    return Confirmations(roles.identities, platform.users, links(platform), roles, platform.audit)


@cache
def admission(platform: Platform) -> Admission:
    return Admission(
        sso_secrets(platform).identities,
        platform.users,
        accounts(platform),
        links(platform),
        confirmations(platform),
        departures(platform),
        platform.audit,
        platform.caches,
    )


@cache
def rechecks(platform: Platform) -> Rechecks:
    roles = mapped_roles(platform)
    return Rechecks(
        roles.configs,
        roles.identities,
        platform.users,
        confirmations(platform),
        roles,
        departures(platform),
        platform.audit,
        platform.caches,
        platform.bus,
    )


@cache
def sso_administration(platform: Platform) -> SsoAdministration:
    sso = sso_secrets(platform)
    return SsoAdministration(
        sso.configs,
        sso.identities,
        sso,
        platform.users,
        platform.keys,
        platform.sessions,
        platform.first_release,
        rechecks(platform),
        platform.audit,
        platform.caches,
    )


@cache
def access_control(platform: Platform) -> AccessControl:
    return AccessControl(
        platform.keys, platform.sessions, platform.summaries, generations(platform)
    )


@cache
def idempotency(platform: Platform) -> Idempotency:
    return Idempotency(platform.idempotent_requests, platform.settings)


@cache
def guests(platform: Platform) -> Guests:
    return Guests(platform.workflows, platform.sessions, platform.connections)


@cache
def schedule_runs(platform: Platform) -> ScheduleTurns:
    states = ScheduleStates(platform.workflows, platform.summaries, platform.signals)
    return ScheduleTurns(states, platform.workflows, platform.summaries)


def _trigger_url(platform: Platform) -> str | None:
    if url := platform.settings.trigger_url:
        return str(url).rstrip("/")
    return "" if "trigger" in platform.services else None


# For the route classes, which check a request before FastAPI resolves any dependency.


def access_control_of(request: Request) -> AccessControl:
    return access_control(request.app.state.platform)


def idempotency_of(request: Request) -> Idempotency:
    return idempotency(request.app.state.platform)


def guests_of(request: Request) -> Guests:
    return guests(request.app.state.platform)


def bodies_of(request: Request) -> Bodies:
    bodies: Bodies = request.app.state.platform.bodies
    return bodies


def settings_of(request: Request) -> Settings:
    settings: Settings = request.app.state.platform.settings
    return settings


def _provide(get: Callable[[Platform], object]) -> Any:
    async def dependency(request: Request) -> object:
        return get(request.app.state.platform)

    return Depends(dependency)


TheApprovals = Annotated[Approvals, _provide(lambda platform: platform.approvals)]
TheAudit = Annotated[Audit, _provide(lambda platform: platform.audit)]
TheBacklogs = Annotated[Backlogs, _provide(lambda platform: platform.backlogs)]
TheBlobs = Annotated[Blobs, _provide(lambda platform: platform.blobs)]
TheBudgets = Annotated[Budgets, _provide(lambda platform: platform.budgets)]
TheBus = Annotated[Bus, _provide(lambda platform: platform.bus)]
TheCaches = Annotated[Caches, _provide(lambda platform: platform.caches)]
TheAlerts = Annotated[Alerts, _provide(lambda platform: platform.alerts)]
TheAlertRules = Annotated[AlertRuleManager, _provide(alert_rules)]
TheCatalog = Annotated[Catalog, _provide(lambda platform: platform.catalog)]
TheChannelAccounts = Annotated[
    ChannelAccounts, _provide(lambda platform: platform.channel_accounts)
]
TheConnectionOutages = Annotated[
    ConnectionOutages,
    _provide(lambda p: ConnectionOutages(p.connection_health, p.summaries.outages)),
]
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
TheStoredValues = Annotated[StoredValues, _provide(lambda platform: platform.stored_values)]
TheSummaries = Annotated[Summaries, _provide(lambda platform: platform.summaries)]
TheTableEdits = Annotated[TableEdits, _provide(lambda platform: platform.table_edits)]
TheTables = Annotated[Tables, _provide(lambda platform: platform.tables)]
TheTombstones = Annotated[Tombstones, _provide(lambda platform: platform.tombstones)]
TheUsers = Annotated[Users, _provide(lambda platform: platform.users)]
TheWaiter = Annotated[RunWaiter, _provide(lambda platform: platform.waiter)]
TheWatchers = Annotated[Watchers, _provide(lambda platform: platform.watchers)]
TheWorkflows = Annotated[Workflows, _provide(lambda platform: platform.workflows)]
TheDrafts = Annotated[WorkflowDrafts, _provide(drafts)]
TheDescribedApis = Annotated[DescribedApis, _provide(described_apis)]
TheOperationChecks = Annotated[OperationChecks, _provide(operation_checks)]
TheDependents = Annotated[DependentsFinder, _provide(dependents)]
TheDocumentUploads = Annotated[DocumentUploads, _provide(document_uploads)]
TheGenerations = Annotated[Generations, _provide(generations)]
TheRunLauncher = Annotated[RunLauncher, _provide(run_launcher)]
TheWorkflowPauses = Annotated[WorkflowPauses, _provide(workflow_pauses)]
TheRunReader = Annotated[RunReader, _provide(run_reader)]
TheRunControl = Annotated[RunControl, _provide(run_control)]
TheBulkJobs = Annotated[BulkJobs, _provide(bulk_jobs)]
TheBulkRequests = Annotated[BulkRequests, _provide(bulk_requests)]
TheBulkRunner = Annotated[BulkRunner, _provide(bulk_runner)]
TheLatestRetries = Annotated[LatestRetries, _provide(latest_retries)]
TheForkPlanner = Annotated[ForkPlanner, _provide(fork_planner)]
TheEvaluationStarter = Annotated[EvaluationStarter, _provide(evaluation_starter)]
TheGuestTurns = Annotated[GuestTurns, _provide(guest_turns)]
TheLinks = Annotated[Links, _provide(links)]
TheAttempts = Annotated[SignInAttempts, _provide(attempts)]
TheAccounts = Annotated[Accounts, _provide(accounts)]
TheDepartures = Annotated[Departures, _provide(departures)]
TheInvitationMailer = Annotated[InvitationMailer, _provide(invitation_mailer)]
TheSsoSecrets = Annotated[SsoSecrets, _provide(sso_secrets)]
TheSsoConfigs = Annotated[SsoConfigs, _provide(lambda platform: sso_secrets(platform).configs)]
TheIdentities = Annotated[Identities, _provide(lambda platform: sso_secrets(platform).identities)]
TheCodeFlow = Annotated[CodeFlow, _provide(code_flow)]
TheMappedRoles = Annotated[MappedRoles, _provide(mapped_roles)]
TheAdmission = Annotated[Admission, _provide(admission)]
TheSsoAdministration = Annotated[SsoAdministration, _provide(sso_administration)]
TheBrowserSessions = Annotated[BrowserSessions, _provide(browser_sessions)]
TheTriggerUrl = Annotated[str | None, _provide(_trigger_url)]
"""What goes before a trigger's path: empty for this API's own address, and None if unknown."""
