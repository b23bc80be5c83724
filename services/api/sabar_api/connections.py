"""Routes for connections, their kinds and their allowances."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import Query, Response
from pydantic import ConfigDict, Field

from sabar.contracts import released_connections
from sabar.contracts.access import Role
from sabar.contracts.base import Json, Name, UserInput
from sabar.contracts.connections import (
    Allowance,
    Connection,
    ConnectionType,
)
from sabar.contracts.pages import Page
from sabar.runtime.connections.kinds import installed_kinds
from sabar.runtime.connections.schemas import describe_kinds, may_use_oauth
from sabar.runtime.storage.polls.timers import retry_failing_polls
from sabar_api.dependents import MAY_WARN, warn_of
from sabar_api.oauth import RedirectUrl
from sabar_api.routing import (
    PAGE_SIZE,
    Administrator,
    Caller,
    Cursor,
    Limit,
    Owner,
    api_router,
)
from sabar_api.translation import reader, translated_schema
from sabar_api.wiring import (
    TheAudit,
    TheCaches,
    TheConnectionOutages,
    TheConnections,
    TheDependents,
    TheDescribedApis,
    TheWorkflows,
)

router = api_router("connections")

SeenAt = Annotated[
    str | None,
    Query(description="Refused with 409 if the connection's `address` is no longer this"),
]


def _with_common_fields(schema: dict[str, Json]) -> None:
    common = released_connections.ConnectionChange.model_json_schema()["properties"]
    schema["properties"] = common | schema.get("properties", {})


class ConnectionChange(UserInput):
    """A connection's fields. Its kind says which it has: see `GET /connection-kinds`.

    A platform administrator may give a secret as `{"file": PATH}`, a file mounted on the server.
    """

    model_config = ConfigDict(extra="allow", json_schema_extra=_with_common_fields)

    def given(self) -> dict[str, Json]:
        return self.model_extra or {}


class NewConnection(ConnectionChange):
    """A name, a provider, and the fields of that provider's kind."""

    name: Name
    provider: Annotated[str, Field(max_length=200)]


@router.get("/connection-kinds")
async def list_connection_kinds(_: Caller, redirect_url: RedirectUrl) -> Page[ConnectionType]:
    """The installed kinds of connection, with their fields, in one page."""
    return Page(items=[_translated(each, redirect_url) for each in describe_kinds()])


def _translated(described: ConnectionType, redirect_url: str) -> ConnectionType:
    """In the reader's language, by the kind's own translations first."""
    translator = reader.get()
    own = installed_kinds()[described.provider].translations.get(translator.language, {})
    schema = translated_schema(_replaced(described.fields_schema, own), translator)
    if may_use_oauth(described.provider):
        schema["x-redirect-uri"] = redirect_url
    return described.model_copy(update={"title": schema["title"], "fields_schema": schema})


def _replaced(schema: Json, texts: Mapping[str, str]) -> Json:
    if isinstance(schema, list):
        return [_replaced(each, texts) for each in schema]
    if not isinstance(schema, dict):
        return schema
    replaced = {key: _replaced(each, texts) for key, each in schema.items()}
    for key in ("title", "description"):
        if isinstance(text := schema.get(key), str):
            replaced[key] = texts.get(text, text)
    if labels := schema.get("x-labels"):
        replaced["x-labels"] = {value: texts.get(label, label) for value, label in labels.items()}
    return replaced


@router.get("/connections")
async def list_connections(
    connections: TheConnections,
    outages: TheConnectionOutages,
    caller: Caller,
    redirect_url: RedirectUrl,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[Connection]:
    page = await connections.page(caller.org, cursor, limit)
    items = await outages.added_to(caller.org, page.items)
    return Page(items=[_view(each, redirect_url) for each in items], next=page.next)


@router.post("/connections", status_code=201)
async def create_connection(
    connections: TheConnections,
    audit: TheAudit,
    caller: Caller,
    redirect_url: RedirectUrl,
    new: NewConnection,
) -> Connection:
    async with audit.recording(caller.org, caller, "connection.created", new.name) as entry:
        connection = await connections.create(
            caller.org,
            new.name,
            new.provider,
            new.given(),
            by_owner=caller.may(Role.OWNER),
            may_mount=caller.platform_admin,
        )
        entry.details = _audited(connection, "provider", "has_secret")
    return _view(connection, redirect_url)


@router.get("/connections/{name}")
async def get_connection(
    connections: TheConnections,
    outages: TheConnectionOutages,
    caller: Caller,
    redirect_url: RedirectUrl,
    name: str,
) -> Connection:
    [connection] = await outages.added_to(caller.org, [await connections.get(caller.org, name)])
    return _view(connection, redirect_url)


@router.patch("/connections/{name}")
async def change_connection(
    workflows: TheWorkflows,
    connections: TheConnections,
    audit: TheAudit,
    caches: TheCaches,
    caller: Caller,
    redirect_url: RedirectUrl,
    name: str,
    change: ConnectionChange,
    seen_at: SeenAt = None,
) -> Connection:
    """Change the fields that are given. A new address drops secrets, allowance and grant."""
    changed: dict[str, Json] = {"changed": sorted(change.given())}
    async with audit.recording(caller.org, caller, "connection.changed", name, changed) as entry:
        connection = await connections.change(
            caller.org,
            name,
            change.given(),
            seen_at,
            by_owner=caller.may(Role.OWNER),
            may_mount=caller.platform_admin,
        )
        entry.details = _audited(connection, "has_secret", "allowance") | changed
    await caches.announce_change()
    await retry_failing_polls(workflows.table, caller.org, name)
    return _view(connection, redirect_url)


@router.delete("/connections/{name}", status_code=204, responses=MAY_WARN)
async def delete_connection(
    dependents: TheDependents,
    connections: TheConnections,
    apis: TheDescribedApis,
    audit: TheAudit,
    caches: TheCaches,
    caller: Caller,
    name: str,
    response: Response,
) -> None:
    warn_of(response, await dependents.of_connection(caller.org, name))
    async with audit.recording(caller.org, caller, "connection.deleted", name):
        await apis.operations.store.delete(caller.org, name)
        await connections.delete(caller.org, name)
    await caches.announce_change()


@router.put("/connections/{name}/allowance")
async def set_allowance(
    workflows: TheWorkflows,
    connections: TheConnections,
    audit: TheAudit,
    caches: TheCaches,
    administrator: Administrator,
    redirect_url: RedirectUrl,
    name: str,
    allowance: Allowance,
    org: Annotated[str | None, Query(description="By default, the key's own")] = None,
    seen_at: SeenAt = None,
) -> Connection:
    """Let a connection use a private address or plain HTTP. Platform administrators only."""
    org = org or administrator.org
    async with audit.recording(
        org, administrator, "allowance.set", name, allowance.model_dump()
    ) as entry:
        connection = await connections.allow(org, name, allowance, seen_at)
        entry.details = allowance.model_dump() | _audited(connection)
    await caches.announce_change()
    await retry_failing_polls(workflows.table, org, name)
    return _view(connection, redirect_url)


@router.post("/connections/{name}/confirm")
async def confirm_connection(
    connections: TheConnections,
    audit: TheAudit,
    caches: TheCaches,
    owner: Owner,
    name: str,
    seen_at: SeenAt = None,
) -> Connection:
    """Let a connection that an editor set up vouch for people. Owners only.

    Whoever knows its secrets, or runs its address, can then speak as any of them.
    """
    async with audit.recording(owner.org, owner, "connection.confirmed", name) as entry:
        connection = await connections.confirm(owner.org, name, seen_at)
        entry.details = _audited(connection)
    await caches.announce_change()
    return connection


def _view(connection: Connection, redirect_url: str) -> Connection:
    if not connection.oauth or connection.oauth.grant != "authorization_code":
        return connection
    oauth = connection.oauth.model_copy(update={"redirect_url": redirect_url})
    return connection.model_copy(update={"oauth": oauth})


def _audited(connection: Connection, *fields: str) -> dict[str, Json]:
    """These fields and its addresses, and which secrets are set if it has any but `secret`."""
    shown = {"base_url", *fields}
    if connection.other_addresses:
        shown.add("other_addresses")
    if connection.oauth:
        shown.add("address")
    if "has_secret" in shown and set(connection.secrets) - {"secret"}:
        shown.add("secrets")
    if "has_secret" in shown:
        shown.add("secret_files")
    return connection.model_dump(mode="json", include=shown)
