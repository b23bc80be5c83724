from aiohttp import web

from tests.support.flows import one_step
from tests.support.user import ok
from tests.support.waiting import until


async def test_the_list_of_connections_tells_of_a_rate_limit(sabar, author, shop):
    shop.answer = lambda _: web.Response(status=429, headers={"Retry-After": "600"})
    await author.publish(one_step(type="http", connection="shop", url="/orders/1"))
    run = await author.at_rest((await author.start())["id"])
    await until(lambda: author.runs(status="waiting"))
    said = (await sabar("connections")).err
    assert said.startswith("shop: rate limited since 20")
    assert said.endswith("runs waiting: 1. The service answered HTTP 429\n")
    ok(await author.api.post(f"/runs/{run['id']}/cancel"))
