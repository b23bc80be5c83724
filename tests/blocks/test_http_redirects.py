"""Redirects between origins, which the egress policy lets through only between public hosts."""

from aiohttp import web

from sabar.blocks.http import Http
from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.limits import Limits
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar_tool_executor.action_context import CallActionContext
from sabar_tool_executor.traffic import CallTraffic
from tests.support.tools import ToolServer
from tests.support.user import LOOPBACK


def allowed(url):
    return Connection(name="shop", provider="http", base_url=url, allowance=Allowance(**LOOPBACK))


class LoopbackAsPublic(Egress):
    async def send(self, method, url, *, connection, **options):
        return await super().send(method, url, connection=allowed(str(url.origin())), **options)


async def test_credentials_are_gone_for_good_once_a_redirect_leaves_the_origin(shop):
    egress = LoopbackAsPublic()
    connections = {"shop": Credentials(allowed(shop.url), "s3cret")}
    world = CallActionContext(
        Limits(),
        None,
        egress,
        connections,
        None,
        sandbox=None,
        descriptions=None,
        search=None,
        kept=None,
        org="shop",
        pool=None,
        command=None,
        channels=None,
        traffic=CallTraffic(None, "shop"),
    )
    back = web.Response(status=302, headers={"Location": f"{shop.url}/back"})
    async with ToolServer(lambda _: back) as other:
        away = web.Response(status=302, headers={"Location": other.url})
        shop.answer = lambda received: away if received.path == "/" else {}
        try:
            await Http(connection="shop", url="/", headers={"X-Token": "mine"}).run(world)
        finally:
            await egress.close()
    hops = [shop.received[0], *other.received, shop.received[1]]
    carried = [{"authorization", "x-token"} & set(hop.headers) for hop in hops]
    assert carried == [{"authorization", "x-token"}, set(), set()]
