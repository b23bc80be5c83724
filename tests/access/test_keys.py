import asyncio

from tests.access.estate import MARK, furnish
from tests.api.test_access import bearer
from tests.support.flows import one_step
from tests.support.user import ok, refusal
from tests.support.waiting import until


async def test_a_key_for_a_workflow_runs_it_and_follows_its_runs(user, model):
    await furnish(user, model)
    issued = ok(await user.api.post("/keys", json={"name": "shop", "workflows": ["flow"]}))
    assert issued["role"] == "editor"
    key, message = bearer(issued["key"]), {"input": MARK, "trigger": "chat", "wait": True}
    run = ok(await user.api.post("/workflows/flow/runs", json=message, headers=key))
    for path in (f"/runs/{run['id']}/events", "/runs?workflow=flow", "/me"):
        assert (await user.api.get(path, headers=key)).status_code == 200
    ok(await user.hook(content=MARK, headers=key))
    [listed] = ok(await user.anonymous.get("/v1/models", headers=key))["data"]
    asked = {"model": listed["id"], "messages": [{"role": "user", "content": MARK}]}
    ok(await user.anonymous.post("/v1/chat/completions", json=asked, headers=key))
    for response in (
        await user.api.post("/workflows/flow/runs", json=message | {"draft": True}, headers=key),
        await user.api.get("/workflows/flow", headers=key),
        await user.api.post("/workflows/flow/publish", headers=key),
        await user.api.get("/runs", headers=key),
    ):
        assert refusal(response) == (403, "forbidden")


async def test_a_key_expires(user):
    issued = ok(await user.api.post("/keys", json={"name": "brief", "expires_in": "1s"}))

    async def refused():
        return (await user.api.get("/me", headers=bearer(issued["key"]))).json().get("detail")

    assert await until(refused) == "The API key has expired"


async def test_a_key_that_makes_no_sense_is_refused(user):
    for fields in (
        {"workflows": []},
        {"name": " "},
        {"expires_in": 0},
        {"role": "viewer", "platform_admin": True},
        {"role": "platform_admin", "workflows": ["flow"]},
    ):
        response = await user.admin.post("/keys", json={"name": "k"} | fields)
        assert refusal(response) == (422, "invalid_request")
    response = await user.api.post("/keys", json={"name": "k", "role": "platform_admin"})
    assert refusal(response) == (403, "forbidden")


async def test_an_open_stream_tells_a_revoked_key_nothing_more(user):
    await user.publish(one_step(type="wait", duration="1h"))
    run = (await user.start())["id"]
    issued, lines = ok(await user.api.post("/keys", json={"name": "k", "role": "viewer"})), []

    async def read():
        route, headers = f"/runs/{run}/events", bearer(issued["key"])
        async with user.api.stream("GET", route, headers=headers) as response:
            async for line in response.aiter_lines():
                lines.append(line)

    reading = asyncio.create_task(read())
    await until(lambda: "event: step.waiting" in lines)
    ok(await user.api.delete(f"/keys/{issued['id']}"))
    ok(await user.api.post(f"/runs/{run}/cancel"))
    await reading
    assert "event: run.ended" not in lines
