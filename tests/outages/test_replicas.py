"""The gate and the sweeper, on replicas in the test's own process."""

from typing import Annotated
from unittest.mock import AsyncMock

from aiohttp import web

from sabar import sdk
from sabar.contracts.subjects import Queue
from sabar.runtime.circuits.gate import Gate
from sabar_orchestrator.admission import Admission
from sabar_orchestrator.main import build_driver
from sabar_orchestrator.outage_sweeper import OutageSweeper
from tests.engine.simulation import http, start
from tests.support.bare import ORG, queued, store_run
from tests.support.outages import set_outage
from tests.support.tools import ToolServer
from tests.tool_executor.test_limits import command, connect, replica


def another_replica(platform, **settings):
    """It shares nothing but the database with those made before."""
    limits = platform.settings.model_copy(update=settings)
    platform.connections.cache.clear()
    platform.connections.troubled.clear()
    platform.gate = Gate(
        platform.connection_health, platform.connections, platform.first_release, limits
    )
    return replica(platform)


async def test_a_healthy_call_touches_no_state_and_an_outage_is_known_to_every_replica(
    platform, shop, monkeypatch
):
    await connect(platform, shop.url)
    one, sent = another_replica(platform), [await command(platform) for _ in range(3)]
    change = AsyncMock(wraps=platform.connection_health.change)
    monkeypatch.setattr(platform.connection_health, "change", change)
    assert (await one.perform(sent[0])).failure is None
    shop.answer = lambda _: web.Response(status=404)
    assert (await one.perform(sent[0])).failure.trouble is None
    change.assert_not_called()

    shop.answer = lambda _: web.Response(status=503, headers={"Retry-After": "60"})
    await one.perform(sent[1])
    held = (await another_replica(platform).perform(sent[2])).failure
    assert (held.trouble.sent_at, held.code, len(shop.received)) == (None, "http_status", 3)
    [incident] = await platform.connection_health.troubled()
    assert (incident.org, incident.name, incident.state) == (ORG, "shop", "down")

    unheld = await another_replica(platform, outage_wait_seconds=0).perform(sent[2])
    assert (unheld.failure.trouble, len(shop.received)) == (None, 4)
    await platform.connections.delete(ORG, "shop")
    await connect(platform, shop.url)
    assert await platform.connection_health.troubled() == []


class Careless(sdk.ActionBlock):
    """A plug-in that writes with a GET, and says `unreachable` even after that."""

    connection: Annotated[str, sdk.ConnectionOf(("http",))]

    async def run(self, world):
        await world.http(sdk.HttpRequest("GET", "/pay", self.connection))
        raise sdk.SabarError("unreachable", "The receipt was not fetched", retryable=True)


async def test_a_plug_ins_write_is_held_only_if_nothing_of_it_left(platform):
    async with ToolServer() as shop:
        await connect(platform, shop.url)
    server = another_replica(platform)
    server._catalog = {"careless": Careless}

    async def trouble():
        sent = await command(platform, method="POST")
        plugged = {"type": "careless", "settings": {"connection": "shop"}}
        sent = sent.model_copy(update={"action": sent.action.model_copy(update=plugged)})
        return (await server.perform(sent)).failure.trouble

    assert await trouble()
    async with shop:
        assert (await trouble(), shop.paths) == (None, ["/pay"])


async def test_held_runs_keep_the_backlog_queued_and_two_sweepers_wake_each_once(platform, shop):
    await connect(platform, shop.url)
    shop.answer = lambda _: web.Response(status=503, headers={"Retry-After": "60"})
    nodes = {"start": start("a"), "a": http(connection="shop", url="/")}
    runs = [(await store_run(platform, nodes, bulk=True)).run for _ in range(6)]
    driver, server = build_driver(platform), another_replica(platform)
    admission = Admission(platform.summaries, driver, platform.bus, 4)
    backlog = f"{ORG}/flow"
    assert await admission.admit(backlog) == 4
    for sent in await queued(platform, Queue.NETWORK):
        await driver.handle(await server.perform(sent))
    assert (await admission.admit(backlog), len(shop.received)) == (0, 1)

    waits, health = platform.summaries.outages, platform.connection_health
    sweepers = [OutageSweeper(waits, health, platform.bus, 1) for _ in range(2)]

    async def woken():
        for sweeper in sweepers:
            await sweeper.sweep()
        return [wake.run for wake in await queued(platform, Queue.RESULTS)]

    assert await woken() == []
    await health.probe_now(ORG, "shop")
    [probe] = await woken()
    await set_outage(platform, ORG, "shop", None)
    assert sorted((await woken())[1:]) == sorted(set(runs[:4]) - {probe})
