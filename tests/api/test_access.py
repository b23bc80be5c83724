from tests.support.user import LOOPBACK, ok, refusal
from tests.trigger.hooks import echo, event_of


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


async def test_one_organisation_can_neither_see_nor_change_another_s_things(user, neighbour):
    await user.connect("sender", "signing", secret="shared secret")
    await user.publish(echo())
    response = await user.hook(files={"scan": b"x"})
    run, file = ok(response)["run_id"], (await event_of(user, response))["body"]["scan"]["file"]
    [key] = ok(await user.api.get("/keys"))["items"]
    routes = {
        "GET": [
            *(f"/runs/{run}{part}" for part in ("", "/steps", "/events")),
            *(f"/workflows/flow{part}" for part in ("", "/versions/1")),
            f"/files/{file}",
            "/connections/sender",
        ],
        "POST": [
            *(f"/runs/{run}/{action}" for action in ("cancel", "retry")),
            *(f"/workflows/flow/{action}" for action in ("runs", "publish")),
        ],
        "PATCH": ["/connections/sender"],
        "DELETE": ["/connections/sender", "/workflows/flow", f"/keys/{key['id']}"],
    }
    for verb, paths in routes.items():
        for path in paths:
            response = await neighbour.api.request(verb, path, json={})
            assert refusal(response) == (404, "not_found"), (verb, path)
    for path in ("/runs", "/workflows", "/workflows/flow/versions", "/connections"):
        assert ok(await neighbour.api.get(path))["items"] == []
    signed = echo(auth="signature", scheme="github", connection="sender")
    assert [e["setting"] for e in ok(await neighbour.save(signed))["errors"]] == ["connection"]


async def test_organisations_share_no_name_path_or_delivery_id(user, neighbour):
    for member in (user, neighbour):
        await member.publish(echo())
        response = await member.hook(json=member.org, headers={"Idempotency-Key": "d-1"})
        assert (await event_of(member, response))["body"] == member.org


async def test_a_member_cannot_do_what_an_administrator_does(user, neighbour):
    await user.connect("shop", "http", {}, base_url="https://shop.test")
    for response in (
        await user.api.get("/organisations"),
        await user.api.post("/organisations", json={"name": "mine"}),
        await user.api.post("/keys", json={"name": "k", "platform_admin": True}),
        await user.api.post("/keys", json={"name": "k", "org": neighbour.org}),
        await user.api.put("/connections/shop/allowance", json=LOOPBACK),
    ):
        assert refusal(response) == (403, "forbidden")
    new = {"name": "k", "org": user.org, "platform_admin": True}
    key = ok(await user.admin.post("/keys", json=new))
    assert refusal(await user.api.delete(f"/keys/{key['id']}")) == (404, "not_found")


async def test_a_webhook_takes_only_a_live_key_of_its_own_organisation(user, neighbour):
    await user.publish(echo(auth="api_key"))
    issued = ok(await user.api.post("/keys", json={"name": "sender"}))
    headers, route = bearer(issued["key"]), f"/keys/{issued['id']}"
    assert ok(await user.hook(headers=headers))["status"] == "succeeded"
    assert refusal(await user.api.delete(route, headers=headers)) == (409, "conflict")
    ok(await user.api.delete(route))
    for refused in ({}, headers, bearer(neighbour.key)):
        assert refusal(await user.hook(headers=refused)) == (401, "unauthenticated")
    assert refusal(await user.api.get("/runs", headers=headers)) == (401, "unauthenticated")
    assert [key["name"] for key in ok(await user.api.get("/keys"))["items"]] == ["test"]
