"""The API service: its routers, and what it prepares before it is ready."""

from sabar.contracts.access import DEFAULT_ORGANISATION, Role
from sabar.runtime.hosting.platform import Platform, Service
from sabar_api import (
    access,
    alerts,
    approvals,
    audit,
    blocks,
    budgets,
    calls,
    channel_addresses,
    channel_setup,
    connection_tests,
    connections,
    conversations,
    dependents,
    documents,
    encryption,
    endpoints,
    events,
    examples,
    files,
    forks,
    mcp_tools,
    models,
    oauth,
    operations,
    personal_grants,
    retention,
    runs,
    statistics,
    stored_values,
    transforms,
    webapp,
    wiring,
    workflows,
)
from sabar_api.bulk import routes as bulk
from sabar_api.chat import embedding
from sabar_api.chat import grants as own_grants
from sabar_api.chat import routes as chat
from sabar_api.evaluations import routes as evaluations
from sabar_api.people import main as people
from sabar_api.tables import main as tables

ROUTERS = [
    feature.router
    for feature in (
        runs,
        forks,
        bulk,
        statistics,
        alerts,
        calls,
        approvals,
        events,
        workflows,
        endpoints,
        channel_addresses,
        channel_setup,
        evaluations,
        examples,
        blocks,
        budgets,
        retention,
        conversations,
        chat,
        embedding,
        connections,
        oauth,
        personal_grants,
        own_grants,
        dependents,
        files,
        documents,
        stored_values,
        connection_tests,
        models,
        mcp_tools,
        operations,
        transforms,
        access,
        audit,
        encryption,
        webapp,
    )
] + people.ROUTERS
ROUTERS += [*tables.ROUTERS, oauth.pages]


def build(platform: Platform) -> Service:
    async def prepare_access() -> None:
        for store in (
            platform.users,
            platform.sessions,
            wiring.links(platform),
            wiring.attempts(platform),
            wiring.sso_secrets(platform).identities,
            wiring.code_flow(platform).attempts,
        ):
            await store.prepare()
        if key := platform.settings.admin_key:
            await platform.keys.add_organisation(DEFAULT_ORGANISATION)
            secret = key.get_secret_value().strip()
            await platform.keys.add(DEFAULT_ORGANISATION, "admin", secret, Role.PLATFORM_ADMIN)

    runner = wiring.bulk_runner(platform)
    prepare = [prepare_access, wiring.bulk_jobs(platform).prepare]
    loops = [wiring.rechecks(platform).run, runner.run, runner.finish_replacements]
    return Service(routers=ROUTERS, prepare=prepare, loops=loops)
