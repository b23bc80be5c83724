"""A connection's models and their prices. Only the gateway calls a provider, so it is asked."""

from typing import Annotated

from fastapi import Path

from sabar.contracts import subjects
from sabar.contracts.messages import ListModels, ModelsListed
from sabar.contracts.models import LISTING_SECONDS, MAX_MODEL_NAME, ListedModel, ModelPrice, Price
from sabar.contracts.pages import Page
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.rpc import GATEWAY, ask
from sabar.runtime.storage.connections import Connections
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, api_router
from sabar_api.wiring import TheAudit, TheBus, TheCaches, TheConnections

router = api_router("models")

Model = Annotated[str, Path(min_length=1, max_length=MAX_MODEL_NAME)]


@router.get("/connections/{name}/models")
async def list_models(
    connections: TheConnections,
    bus: TheBus,
    caller: Caller,
    name: str,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[ListedModel]:
    """The provider's models as it lists them now, by id."""
    cursor = cursor and cursor[:MAX_MODEL_NAME]
    asked = ListModels(org=caller.org, connection=name, cursor=cursor, limit=limit)
    return (await ask_gateway(connections, bus, asked)).page


@router.get("/connections/{name}/prices")
async def list_prices(connections: TheConnections, caller: Caller, name: str) -> Page[ModelPrice]:
    """The prices that were set on this connection."""
    return Page(items=(await connections.notes(caller.org, name)).prices())


@router.put("/connections/{name}/prices/{model:path}")
async def set_price(
    connections: TheConnections,
    audit: TheAudit,
    caches: TheCaches,
    caller: Caller,
    name: str,
    model: Model,
    price: Price,
) -> ModelPrice:
    """Set what a model costs on this connection, in place of the catalogue's price."""
    details = {"model": model, "price": price.model_dump()}
    async with audit.recording(caller.org, caller, "connection.priced", name, details):
        await connections.set_price(caller.org, name, model, price)
    await caches.announce_change()
    return ModelPrice(model=model, price=price)


@router.delete("/connections/{name}/prices/{model:path}", status_code=204)
async def delete_price(
    connections: TheConnections,
    audit: TheAudit,
    caches: TheCaches,
    caller: Caller,
    name: str,
    model: Model,
) -> None:
    details = {"model": model, "price": None}
    async with audit.recording(caller.org, caller, "connection.priced", name, details):
        await connections.set_price(caller.org, name, model, None)
    await caches.announce_change()


async def ask_gateway(connections: Connections, bus: Bus, asked: ListModels) -> ModelsListed:
    await connections.notes(asked.org, asked.connection)  # It exists, and is for models.
    return await ask(bus, GATEWAY, subjects.MODEL_LIST, asked, ModelsListed, LISTING_SECONDS + 5)
