"""Inputs that could take a long time to read, to check or to compute."""

import asyncio
import time
from functools import partial

from tests.bench.stage import outcome_of
from tests.support.flows import one_step
from tests.support.tools import ToolServer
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


async def deep_schema(stage):
    """As deep as a value may be, and many at once."""
    branches = [{"type": "array", "items": {"$ref": "#"}, "minItems": n} for n in (1, 2, 3)]
    nodes = one_step(type="transform", value="{input}")
    nodes["start"]["input_schema"] = {"oneOf": [{"type": "number"}, *branches]}
    await stage.user.publish(nodes)
    body = '{"input": ' + "[" * 99 + '"wrong"' + "]" * 99 + "}"
    post = partial(stage.user.api.post, "/workflows/flow/runs", content=body)
    response, figures = await _within_a_second(post())
    assert '0.0.0: \\"wrong\\"' in response.text, response.text
    await asyncio.gather(*(post() for _ in range(50)))
    return figures


def _rows(count):
    return [{"id": n, "mail": f"p{n}@shop.test", "tags": ["new"]} for n in range(count)]


async def _succeeds(stage, nodes, value):
    await stage.user.publish(nodes)
    started = await stage.user.api.post("/workflows/flow/runs", json={"input": value})
    run = await outcome_of(stage.user, started.json())
    assert run["status"] == "succeeded", run["failure"]


async def large_input(stage):
    """Nearly 10 MB, checked against a schema."""
    nodes = one_step(type="if", condition="size({input}) > 0")
    row = {"properties": {"id": {"type": "integer"}, "mail": {"pattern": "@"}}}
    nodes["start"]["input_schema"] = {"items": row, "uniqueItems": True}
    await _succeeds(stage, nodes, _rows(170_000))


async def long_conditions(stage):
    condition = r"size({input.rows}.filter(r, r.id in {input.ids} && r.mail.matches(r'^\w+@'))) > 0"
    given = {"rows": _rows(50_000), "ids": list(range(0, 50_000, 2))}
    await _succeeds(stage, one_step(type="if", condition=condition), given)


async def inline_splits(stage):
    """Four runs of 10,000 items that make no call."""
    nodes = one_step(type="split", items="{input}", next="double")
    nodes["double"] = {"type": "transform", "expression": "{item.value} * 2", "next": "all"}
    nodes["all"] = {"type": "collect"}
    await stage.user.publish(nodes)
    body = {"input": list(range(10_000))}
    for started in [await stage.user.api.post("/workflows/flow/runs", json=body) for _ in range(4)]:
        assert (await outcome_of(stage.user, started.json()))["status"] == "succeeded"


async def large_forms(stage):
    """A form of one long value, then one of many fields."""
    headers = {"content-type": "application/x-www-form-urlencoded"}
    many = b"&".join(b"k%d=%%C3%%A9" % n for n in range(600_000))
    for form in (b"text=" + b"%C3%A9" * 1_700_000, many):
        body = b"order=1&" + form
        response = await stage.user.api.post(stage.hook("intake"), content=body, headers=headers)
        assert response.status_code == 202, response.text


async def large_workflow(stage):
    """500 nodes in 900 kB, most of which is expressions."""
    nodes = {"start": {"type": "manual", "next": "n0"}}
    for n in range(499):
        expression = " || ".join(f"{{input}} == {n * 100 + k}" for k in range(85))
        onward = {"next": f"n{n + 1}"} if n < 498 else {}
        nodes[f"n{n}"] = {"type": "transform", "expression": expression, **onward}
    await _succeeds(stage, nodes, 1)


async def large_response(stage):
    """Nearly 10 MB of JSON, through a connection whose secret is looked for in it."""
    rows = _rows(150_000)
    async with ToolServer(lambda _: rows, record=False) as server:
        await stage.user.connect("rows", "http", base_url=server.url, secret="a-long-secret/+=")
        fails = "size({response.parsed}) == 0"
        nodes = one_step(type="http", connection="rows", url="/", fail_when=fails)
        await _succeeds(stage, nodes, None)


async def large_screening(stage):
    checks = {"pii": ["email", "phone", "card", "iban"], "secrets": True, "keywords": ["refund"]}
    nodes = one_step(type="guardrails", mode="check", checks=checks)
    await _succeeds(stage, nodes, "Commande n° 12 reçue, à livrer à Dakar. " * 200_000)
