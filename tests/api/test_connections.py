from tests.support.flows import one_step
from tests.support.tools import ToolServer
from tests.support.user import LOOPBACK, ok, refusal

CALL = one_step(type="http", connection="shop", url="/orders/1")


async def change(user, **fields):
    return ok(await user.api.patch("/connections/shop", json=fields))


async def test_a_new_address_gets_neither_the_secret_nor_the_allowance(user, shop):
    await user.connect("shop", "http", base_url=shop.url, secret="first secret")
    await user.publish(CALL)
    assert (await user.run())["status"] == "succeeded"
    async with ToolServer() as elsewhere:
        changed = await change(user, base_url=elsewhere.url)
        assert changed["has_secret"] is False
        assert changed["allowance"] == {"private": False, "http": False}
        assert (await user.run())["error"]["code"] == "egress_denied"
        await user.allow("shop", LOOPBACK)
        await user.run()
        assert ["authorization" in each.headers for each in elsewhere.received] == [False]


async def test_other_changes_keep_the_secret_and_the_allowance(user, shop):
    await user.connect("shop", "http", base_url=shop.url, secret="first secret\n")
    await user.publish(CALL)
    await change(user, base_url=f"{shop.url}/", auth_header="X-Key")
    await user.run()
    await change(user, secret="second secret")
    await user.run()
    assert [each.headers["x-key"] for each in shop.received] == ["first secret", "second secret"]
    assert (await change(user, secret=None))["has_secret"] is False


async def test_a_withdrawn_allowance_stops_the_next_call_and_says_how_to_give_it(author, shop):
    await author.publish(CALL)
    await author.run()
    await author.allow("shop", {"http": True})
    error = (await author.run())["error"]
    assert (error["code"], len(shop.received)) == ("egress_denied", 1)
    assert "sabar connections allow shop --private --http" in error["message"]
    await author.allow("shop", {})
    assert "allow shop --private --http" in (await author.run())["error"]["message"]


async def test_a_connection_made_again_under_its_name_starts_with_no_allowance(author, shop):
    new = {"name": "shop", "provider": "http", "base_url": shop.url}
    assert refusal(await author.api.post("/connections", json=new)) == (409, "already_exists")
    await author.publish(CALL)
    ok(await author.api.delete("/connections/shop"))
    assert (await author.run())["error"]["code"] == "not_found"
    response = await author.api.post("/connections", json=new | {"allowance": LOOPBACK})
    assert refusal(response) == (422, "invalid_request")
    ok(await author.api.post("/connections", json=new))
    assert (await author.run())["error"]["code"] == "egress_denied"


async def test_a_secret_or_an_allowance_is_only_for_the_address_that_was_seen(user, shop):
    await user.connect("shop", "http", base_url=shop.url)
    route, seen = "/connections/shop", {"seen_at": shop.url}
    for _ in range(2):  # The second is a repeat after a lost reply.
        ok(await user.api.patch(route, json={"base_url": f"{shop.url}/v2"}, params=seen))
    late = await user.api.patch(route, json={"secret": "for the old address"}, params=seen)
    assert refusal(late) == (409, "conflict")
    late = await user.admin.put(
        f"{route}/allowance", json=LOOPBACK, params=seen | {"org": user.org}
    )
    assert refusal(late) == (409, "conflict")
    stored = ok(await user.api.get(route))
    assert (stored["has_secret"], stored["allowance"]["private"]) == (False, False)
