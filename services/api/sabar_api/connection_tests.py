"""Test a connection, and say what was checked and what could not be."""

from collections.abc import Sequence
from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from sabar.contracts import subjects
from sabar.contracts.base import Contract
from sabar.contracts.connections import Connection
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import CheckServer, ListModels, ServerChecked
from sabar.contracts.servers import CHECK_SECONDS
from sabar.runtime.apis.addresses import base_address
from sabar.runtime.connections.kinds import Kind, kind_of
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.rpc import APPROVAL, NETWORK_POOL, ask
from sabar.runtime.storage.connections import Connections
from sabar.sdk import ModelKind, secret_report
from sabar_api.mcp_tools import tools_of
from sabar_api.models import ask_gateway
from sabar_api.routing import Caller, api_router
from sabar_api.translation import reader
from sabar_api.wiring import (
    TheBus,
    TheCaches,
    TheConnectionOutages,
    TheConnections,
    TheDescribedApis,
)

router = api_router("models")

_TESTERS = {
    "tool-executor": (NETWORK_POOL, subjects.SERVER_CHECK),
    "approval": (APPROVAL, subjects.MAIL_CHECK),
}


class ConnectionTest(Contract):
    ok: Literal[True] = True
    """A test that fails answers with a problem document."""
    models: int | None = Field(None, exclude_if=lambda count: count is None)
    tools: list[str] | None = Field(None, exclude_if=lambda names: names is None)
    """For an MCP server."""
    host_key: str | None = Field(None, exclude_if=lambda key: key is None)
    """For an SSH server, which has accepted the login."""
    checked: list[str] | None = Field(None, exclude_if=lambda lines: not lines)
    """With `details`: a sentence for each thing that was found to work."""
    unchecked: list[str] | None = Field(None, exclude_if=lambda lines: not lines)
    """A sentence for each thing that the test could not find out."""


@router.post("/connections/{name}/test", name="test_connection")
async def check_connection(
    connections: TheConnections,
    outages: TheConnectionOutages,
    apis: TheDescribedApis,
    bus: TheBus,
    caches: TheCaches,
    caller: Caller,
    name: str,
    details: Annotated[bool, Query(description="Also say what was checked")] = False,
) -> ConnectionTest:
    """Try its address and its secret, with no cost, write or mail.

    For a model provider, it also forgets which capabilities calls found lacking. If it passes
    while runs wait for the connection to recover, one of them is tried at once.
    """
    connection = await connections.get(caller.org, name)
    kind = kind_of(connection)
    if not kind.has_test():
        raise SabarError("wrong_connection", _own_words(kind, [kind.why_untested])[0])
    if connection.oauth and connection.oauth.state == "per_user":
        doubt = "Each person has their own account, so only a call of theirs can test it"
        return ConnectionTest(unchecked=[doubt])
    if connection.oauth and connection.oauth.state == "reconnect_needed":
        await connections.forgive(caller.org, name)
        await caches.announce_change()
    if issubclass(kind, ModelKind):
        result = await _list_models(connections, bus, caller.org, connection)
        await caches.announce_change()
    else:
        result = await _run_own_test(bus, caller.org, connection)
    if "operations" in kind.features:
        target, stored = await apis.open(caller.org, name)
        address = base_address(target.base_url, target.base_path, stored.description)
        # A bare host may be a web site that ignores the secret, with its API further down.
        if result.unchecked and address.startswith(root := f"{target.base_url}/"):
            result = await _run_own_test(bus, caller.org, connection, address.removeprefix(root))
        count = stored.description.operations
        described = f"The description was read. Operations listed: {count}"
        result = result.model_copy(update={"checked": [*(result.checked or ()), described]})
    await outages.test_passed(caller.org, name)
    return result if details else result.model_copy(update={"checked": None})


async def _list_models(
    connections: Connections, bus: Bus, org: str, connection: Connection
) -> ConnectionTest:
    asked = ListModels(
        org=org, connection=connection.name, limit=1, forget_refusals=True, check_key=True
    )
    listed = await ask_gateway(connections, bus, asked)
    report = secret_report(has_secret=connection.has_secret, accepted=listed.secret_accepted)
    checked = [f"The address was reached. Models listed: {listed.total}", *report.checked]
    return ConnectionTest(models=listed.total, checked=checked, unchecked=list(report.unchecked))


async def _run_own_test(
    bus: Bus, org: str, connection: Connection, path: str = ""
) -> ConnectionTest:
    kind, tools, reached = kind_of(connection), None, []
    if "mcp_tools" in kind.features:
        tools = [tool.name for tool in await tools_of(bus, org, connection.name)]
        reached = [f"The address was reached. Tools listed: {len(tools)}"]
    whom, subject = _TESTERS[kind.tested_by]
    asked = CheckServer(org=org, connection=connection.name, path=path)
    try:
        answer = await ask(bus, whom, subject, asked, ServerChecked, CHECK_SECONDS + 10)
    except SabarError as error:
        raise SabarError(error.failure.code, _own_words(kind, [error.failure.message])[0]) from None
    return ConnectionTest(
        tools=tools,
        host_key=answer.host_key,
        checked=[*reached, *_own_words(kind, answer.checked)],
        unchecked=_own_words(kind, answer.unchecked),
    )


def _own_words(kind: Kind, sentences: Sequence[str]) -> list[str]:
    """In the reader's language, where the kind brings its own translation."""
    translations = kind.translations.get(reader.get().language, {})
    return [translations.get(sentence, sentence) for sentence in sentences]
