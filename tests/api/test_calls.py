"""Function tools that the API's caller answers."""

import asyncio

import pytest

from tests.support.chats import MODEL
from tests.support.flows import one_step
from tests.support.provider import Call, Say
from tests.support.user import ok, refusal


@pytest.fixture
def asking(author, model):
    async def begin(**tool):
        model.script = lambda seen: (
            Say(seen.tool_results[-1]) if seen.tool_results else Call("weather", {"city": "Dakar"})
        )
        about = {"description": "The weather.", "effect": "read"}
        weather = {"type": "function_tool", "parameters": {"required": ["city"]}, **about, **tool}
        agent = one_step(type="agent", uses={"model": "mini", "tools": ["weather"]})
        await author.publish(agent | {"mini": MODEL, "weather": weather})
        run = await author.run("Is it warm?")
        return run, run["awaiting"] and f"/runs/{run['id']}/calls/{run['awaiting'][0]['call']}"

    return begin


async def test_the_run_waits_for_the_result_and_the_first_one_counts(author, asking):
    run, route = await asking()
    assert (run["status"], run["awaiting"][0]["arguments"]) == ("waiting", {"city": "Dakar"})
    posts = await asyncio.gather(*(author.api.post(route, json={"result": n}) for n in range(4)))
    assert sorted(each.status_code for each in posts) == [200, 409, 409, 409]
    winner = next(n for n, each in enumerate(posts) if each.is_success)
    assert (await author.ended(run["id"]))["last_output"] == str(winner)


async def test_an_error_goes_to_the_model(author, asking):
    run, route = await asking()
    assert refusal(await author.api.post(route, json={})) == (422, "invalid_request")
    assert refusal(await author.api.post(f"{route}0", json={"result": 1})) == (409, "conflict")
    ok(await author.api.post(route, json={"error": "No such city"}))
    assert "No such city" in (await author.ended(run["id"]))["last_output"]


async def test_a_result_that_never_comes_times_out(author, asking):
    run, _ = await asking(timeout=0.3)
    assert "No result was posted" in (await author.ended(run["id"]))["last_output"]
