"""A connection's test, which says what it checked and what it could not."""

from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from sabar.contracts import subjects
from sabar.contracts.base import Contract
from sabar.contracts.connections import Connection
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import CheckServer, ListModels, ServerChecked
from sabar.contracts.servers import CHECK_SECONDS
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.rpc import APPROVAL, NETWORK_POOL, ask
from sabar_api.mcp_tools import tools_of
from sabar_api.models import ask_gateway
from sabar_api.routing import Caller, ThePlatform, api_router

router = api_router("models")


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
    platform: ThePlatform,
    caller: Caller,
    name: str,
    details: Annotated[bool, Query(description="Also say what was checked")] = False,
) -> ConnectionTest:
    """Try its address and its secret, with no cost, write or mail.

    For a model provider, it also forgets which capabilities calls found lacking.
    """
    connection = await platform.connections.get(caller.org, name)
    if connection.provider == "signing":
        message = "A signing connection calls no server, so there is nothing to test"
        raise SabarError("wrong_connection", message)
    tests = {"ssh": _ssh, "mcp": _mcp, "http": _http, "searxng": _http, "smtp": _smtp}
    result = await tests.get(connection.provider, _models)(platform, caller.org, connection)
    return result if details else result.model_copy(update={"checked": None})


async def _models(platform: Platform, org: str, connection: Connection) -> ConnectionTest:
    asked = ListModels(
        org=org, connection=connection.name, limit=1, forget_refusals=True, check_key=True
    )
    listed = await ask_gateway(platform, asked)
    await platform.announce_change()
    checked, unchecked = _about_secret(connection, listed.secret_accepted)
    reached = f"The address was reached. Models listed: {listed.total}"
    return ConnectionTest(models=listed.total, checked=[reached, *checked], unchecked=unchecked)


async def _mcp(platform: Platform, org: str, connection: Connection) -> ConnectionTest:
    tools = [tool.name for tool in await tools_of(platform, org, connection.name)]
    accepted = connection.has_secret and (await _ask(platform, org, connection)).secret_accepted
    checked, unchecked = _about_secret(connection, accepted)
    reached = f"The address was reached. Tools listed: {len(tools)}"
    return ConnectionTest(tools=tools, checked=[reached, *checked], unchecked=unchecked)


async def _ssh(platform: Platform, org: str, connection: Connection) -> ConnectionTest:
    checked = ["The server showed the pinned host key", "The server accepted the login"]
    host_key = (await _ask(platform, org, connection)).host_key
    return ConnectionTest(host_key=host_key, checked=checked)


async def _http(platform: Platform, org: str, connection: Connection) -> ConnectionTest:
    answer = await _ask(platform, org, connection)
    status = answer.status or 0
    checked, unchecked = _about_secret(connection, answer.secret_accepted)
    if status >= 300:
        unchecked.append(
            f"The address itself answers HTTP {status}, so only a real call can confirm its path"
        )
    reached = f"The server was reached, and answered HTTP {status}"
    return ConnectionTest(checked=[reached, *checked], unchecked=unchecked)


async def _smtp(platform: Platform, org: str, connection: Connection) -> ConnectionTest:
    answer = await _ask(platform, org, connection)
    checked = [
        "The mail server was reached, with encryption"
        if answer.encrypted
        else "The mail server was reached, without encryption"
    ]
    unchecked = ["No mail was sent, so delivery was not checked"]
    if answer.secret_accepted:
        checked.append("The server accepted the login")
    else:
        unchecked.append("The connection has no user name, so no login was tried")
    checked.append("The server took the sender's address")
    return ConnectionTest(checked=checked, unchecked=unchecked)


def _about_secret(connection: Connection, accepted: bool) -> tuple[list[str], list[str]]:
    """What was checked, and what was not."""
    if accepted:
        return ["The secret was accepted, and a wrong one was refused"], []
    if connection.has_secret:
        return [], ["The secret was not checked: the server's answers do not show if it is right"]
    return [], ["The connection has no secret, and real calls may need one"]


async def _ask(platform: Platform, org: str, connection: Connection) -> ServerChecked:
    whom, subject = NETWORK_POOL, subjects.SERVER_CHECK
    if connection.provider == "smtp":
        whom, subject = APPROVAL, subjects.MAIL_CHECK
    asked = CheckServer(org=org, connection=connection.name)
    return await ask(platform.bus, whom, subject, asked, ServerChecked, CHECK_SECONDS + 10)
