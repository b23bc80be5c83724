import asyncio

from tests.support.user import ok, refusal


async def test_changing_one_limit_keeps_the_other(user):
    async def change(**limits):
        return await user.api.patch("/budgets", json={"period": "day", **limits})

    for nothing in ({}, {"cost": None}):
        assert refusal(await change(**nothing)) == (422, "invalid_request")
    for answer in await asyncio.gather(change(tokens=5000), change(cost=2.5)):
        ok(answer)
    [budget] = ok(await user.api.get("/budgets"))["items"]
    assert (budget["tokens"], budget["cost"]) == (5000, 2.5)
    lifted = ok(await change(tokens=None))
    assert (lifted["tokens"], lifted["cost"]) == (None, 2.5)
    assert refusal(await change(cost=None)) == (422, "invalid_request")
    assert refusal(await change(cost=1, workflow="none")) == (404, "not_found")
