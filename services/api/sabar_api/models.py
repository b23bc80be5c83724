"""A connection's models and their prices. Only the gateway calls a provider, so it is asked."""

from typing import Annotated, Literal

from fastapi import Path
from pydantic import Field

from sabar.contracts import subjects
from sabar.contracts.base import Contract
from sabar.contracts.messages import CheckServer, ListModels, ModelsListed, ServerChecked
from sabar.contracts.models import LISTING_SECONDS, MAX_MODEL_NAME, ListedModel, ModelPrice, Price
from sabar.contracts.pages import Page
from sabar.contracts.servers import CHECK_SECONDS
from sabar.runtime.asking import GATEWAY, NETWORK_POOL, ask
from sabar.runtime.platform import Platform
from sabar_api.mcp_tools import tools_of
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, ThePlatform, api_router

router = api_router("models")

Model = Annotated[str, Path(min_length=1, max_length=MAX_MODEL_NAME)]


class ConnectionTest(Contract):
    ok: Literal[True] = True
    """A test that fails answers with a problem document."""
    models: int | None = Field(None, exclude_if=lambda count: count is None)
    tools: list[str] | None = Field(None, exclude_if=lambda names: names is None)
    """For an MCP server."""
    host_key: str | None = Field(None, exclude_if=lambda key: key is None)
    """For an SSH server, which has accepted the login."""


@router.post("/connections/{name}/test")
async def test_connection(platform: ThePlatform, caller: Caller, name: str) -> ConnectionTest:
    """List its models or tools, at no cost, and forget which capabilities calls found lacking."""
    provider = (await platform.connections.get(caller.org, name)).provider
    if provider == "ssh":
        return ConnectionTest(host_key=await _host_key(platform, caller.org, name))
    if provider == "mcp":
        return ConnectionTest(tools=[t.name for t in await tools_of(platform, caller.org, name)])
    asked = ListModels(org=caller.org, connection=name, limit=1, forget_refusals=True)
    listed = await _ask_gateway(platform, asked)
    await platform.announce_change()
    return ConnectionTest(models=listed.total)


@router.get("/connections/{name}/models")
async def list_models(
    platform: ThePlatform,
    caller: Caller,
    name: str,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[ListedModel]:
    """The provider's models as it lists them now, by id."""
    cursor = cursor and cursor[:MAX_MODEL_NAME]
    asked = ListModels(org=caller.org, connection=name, cursor=cursor, limit=limit)
    return (await _ask_gateway(platform, asked)).page


@router.get("/connections/{name}/prices")
async def list_prices(platform: ThePlatform, caller: Caller, name: str) -> Page[ModelPrice]:
    """The prices that were set on this connection."""
    return Page(items=(await platform.connections.notes(caller.org, name)).prices())


@router.put("/connections/{name}/prices/{model:path}")
async def set_price(
    platform: ThePlatform, caller: Caller, name: str, model: Model, price: Price
) -> ModelPrice:
    """Set what a model costs on this connection, in place of the catalogue's price."""
    await platform.connections.set_price(caller.org, name, model, price)
    details = {"model": model, "price": price.model_dump()}
    await platform.audit.record(caller.org, caller, "connection.priced", name, details)
    await platform.announce_change()
    return ModelPrice(model=model, price=price)


@router.delete("/connections/{name}/prices/{model:path}", status_code=204)
async def delete_price(platform: ThePlatform, caller: Caller, name: str, model: Model) -> None:
    await platform.connections.set_price(caller.org, name, model, None)
    details = {"model": model, "price": None}
    await platform.audit.record(caller.org, caller, "connection.priced", name, details)
    await platform.announce_change()


async def _host_key(platform: Platform, org: str, name: str) -> str | None:
    asked = CheckServer(org=org, connection=name)
    checked = await ask(
        platform.bus, NETWORK_POOL, subjects.SERVER_CHECK, asked, ServerChecked, CHECK_SECONDS + 10
    )
    return checked.host_key


async def _ask_gateway(platform: Platform, asked: ListModels) -> ModelsListed:
    await platform.connections.notes(asked.org, asked.connection)  # It exists, and is for models.
    return await ask(
        platform.bus, GATEWAY, subjects.MODEL_LIST, asked, ModelsListed, LISTING_SECONDS + 5
    )
