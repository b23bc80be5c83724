"""Runs that repeat a large value, grow one, or hold too many."""

import asyncio

from tests.bench import realistic
from tests.engine.simulation import set_state, start
from tests.support.large_values import CHILD, STEPS, appending_items, chain, looping


async def _summary_at_end(stage, nodes, body=None):
    await stage.user.publish(nodes)
    await stage.user.start(body)
    while not (run := (await stage.user.runs(workflow="flow"))[0])["ended_at"]:  # noqa: ASYNC110
        await asyncio.sleep(0.5)
    return run


async def _shown(stage, run):
    """Read the run and a page of its steps, without keeping them."""
    size = 0
    for route in (f"/runs/{run['id']}", f"/runs/{run['id']}/steps"):
        async with stage.user.api.stream("GET", route) as response:
            assert response.status_code == 200
            size += sum([len(chunk) async for chunk in response.aiter_raw()])
    return {"stored MB": await stage.stored_megabytes(), "shown MB": size / 1e6}


async def _through(stage, kind, body):
    await stage.user.publish(CHILD, "child")
    run = await _summary_at_end(stage, chain(STEPS[kind]), body)
    assert run["status"] == "succeeded", run["error"]
    return await _shown(stage, run)


def _text():
    return realistic.words(1_600_000, 1)[:9_000_000]


def _records():
    return [{"id": n, "text": realistic.words(12, n)} for n in range(90_000)]


async def body_in_the_state(stage):
    return await _through(stage, "in the state", _text())


async def records_in_maps(stage):
    return await _through(stage, "in a map", _records())


async def body_posted(stage):
    return await _through(stage, "posted", _text())


async def records_to_children(stage):
    return await _through(stage, "to children", _records())


async def appending_to_a_list(stage):
    run = await _summary_at_end(stage, appending_items(4000))
    assert run["status"] == "succeeded", run["error"]
    return await _shown(stage, run)


async def doubling_state(stage):
    double = set_state({"all": "{state.all}{state.all}"}, next="again")
    run = await _summary_at_end(stage, looping(100, "Twice. ", {"add": double}))
    assert "SABAR_MAX_VALUE_BYTES" in run["error"]["message"], run["error"]
    return await _shown(stage, run)


async def too_many_values(stage):
    run = await _summary_at_end(stage, chain(STEPS["in a text"], 200), _text())
    assert "SABAR_MAX_STATE_BYTES" in run["error"]["message"], run["error"]
    return await _shown(stage, run)


async def split_with_large_outputs(stage):
    nodes = {
        "start": start("each"),
        "each": {"type": "split", "items": "{input.items}", "concurrency": 1000, "next": "make"},
        "make": {"type": "transform", "value": "{item.index} {event.body.text}", "next": "rest"},
        "rest": {"type": "wait", "duration": 60},
    }
    body = {"items": list(range(10_000)), "text": _text()[:2_000_000]}
    run = await _summary_at_end(stage, nodes, body)
    assert "SABAR_MAX_STATE_BYTES" in run["error"]["message"], run["error"]
    return await _shown(stage, run)
