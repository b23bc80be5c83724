"""Runs whose cost could grow faster than their work."""

from functools import partial

from tests.bench import realistic
from tests.bench.stage import load, outcome_of

_LINE = "A line of sixty-four characters, added to the state each time.\n"


async def eighty_tool_calls(stage):
    stage.model.script = partial(realistic.script, 80)
    stage.shop.answer = realistic.detailed_order
    await stage.user.publish(realistic.workflow(80), "long")
    await load(stage.hook("long"), 16, 8, realistic.is_answered)


def _appending(iterations):
    return {
        "start": {"type": "manual", "next": "empty"},
        "empty": {"type": "set_state", "values": {"text": "Log:"}, "next": "again"},
        "again": {
            "type": "while",
            "condition": f"{{item.iteration}} < {iterations}",
            "max_iterations": iterations,
            "next": {"loop": "append", "done": "result"},
        },
        "append": {
            "type": "set_state",
            "values": {"text": "{state.text}" + _LINE},
            "next": "again",
        },
        "result": {"type": "transform", "value": "{state.text}"},
    }


async def appending_loop(stage):
    await stage.user.publish(_appending(10_000))
    run = await outcome_of(stage.user, await stage.user.start())
    assert run["last_output"] == "Log:" + _LINE * 10_000, run["failure"]
    return {"stored MB": await stage.stored_megabytes()}


async def body_through_20_steps(stage):
    steps = {
        f"s{n}": {"type": "transform", "value": "{input}", "next": f"s{n + 1}"} for n in range(20)
    }
    del steps["s19"]["next"]
    await stage.user.publish({"start": {"type": "manual", "next": "s0"}, **steps})
    body = realistic.words(1_600_000, 1)[:9_000_000]
    run = await outcome_of(stage.user, await stage.user.start(body))
    assert run["last_output"] == body, run["failure"]
    return {"stored MB": await stage.stored_megabytes()}
