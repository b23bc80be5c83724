"""Small inputs that could take a long time to check or to compute."""

import time

from tests.support.flows import one_step
from tests.support.user import refusal


async def _within_a_second(work):
    began = time.perf_counter()
    result = await work
    seconds = time.perf_counter() - began
    assert seconds < 1, f"It took {seconds:.1f} s"
    return result, {"request ms": seconds * 1000}


async def recursive_schema(stage):
    def node(operator):
        operands = {"type": "array", "items": {"$ref": "#"}}
        return {"type": "object", "properties": {"op": {"const": operator}, "of": operands}}

    nodes = one_step(type="transform", value="{input}")
    nodes["start"]["input_schema"] = {"oneOf": [{"type": "number"}, *map(node, "+-*")]}
    await stage.user.publish(nodes)
    value = "wrong"
    for _ in range(10):
        value = {"op": "+", "of": [value]}
    request = stage.user.api.post("/workflows/flow/runs", json={"input": value})
    response, figures = await _within_a_second(request)
    assert refusal(response)[1] == "invalid_input"
    return figures


async def long_filter(stage):
    condition = "size({input}.filter(x, x >= 0)) == 25000"
    nodes = one_step(type="if", condition=condition, next={"then": "yes"})
    await stage.user.publish(nodes | {"yes": {"type": "transform", "value": "all"}})
    run, figures = await _within_a_second(stage.user.run(list(range(25_000))))
    assert run["last_output"] == "all", run["failure"]
    return figures
