"""Helpers that start evaluations and read their results through the API."""

from tests.support.user import ok
from tests.support.waiting import until


async def put_table(user, rows, name="cases"):
    """Create or replace a table with these rows."""
    ok(await user.api.put(f"/tables/{name}", json={"rows": rows}))


async def start_evaluation(user, name="flow", **fields):
    """Start an evaluation of a workflow."""
    return ok(await user.api.post(f"/workflows/{name}/evaluations", json=fields))


async def ended(user, evaluation, **patience):
    """Wait until an evaluation has ended, and return it."""

    async def read():
        found = ok(await user.api.get(f"/evaluations/{evaluation['id']}"))
        return found["ended_at"] and found

    return await until(read, **patience)


async def evaluated(user, name="flow", **fields):
    """Start an evaluation, and return it once it has ended."""
    return await ended(user, await start_evaluation(user, name, **fields))


async def all_pages(user, route):
    """Get the items of every page of a list route."""
    items, cursor = [], ""
    while cursor is not None:
        page = ok(await user.api.get(route, params={"cursor": cursor, "limit": 400}))
        items, cursor = items + page["items"], page["next"]
    return items


async def rows_of(user, evaluation):
    return await all_pages(user, f"/evaluations/{evaluation['id']}/rows")


async def compared(user, before, after):
    """Compare two evaluations. Return the comparison and its rows."""
    route = f"/evaluations/{after['id']}/comparisons/{before['id']}"
    rows = ok(await user.api.get(f"{route}/rows", params={"incomparable": True}))["items"]
    return ok(await user.api.get(route)), rows


async def use_up_the_budget(user):
    """Set a budget of one token, and evaluate `flow` until its model calls are refused."""
    ok(await user.api.put("/budgets", json={"period": "day", "tokens": 1}))

    async def is_refused():
        return (await evaluated(user, limit=1))["totals"]["failed"]

    await until(is_refused)


def echoing(trigger=None, **scoring):
    """An agent that is asked the column `text`, and whose answer is compared with `expected`."""
    metrics = [{"name": "match", "type": "exact_match", "expected": "{event.body.expected}"}]
    return {
        "start": {"type": "evaluation_trigger", "table": "cases", "input": "text", "next": "agent"}
        | (trigger or {}),
        "agent": {"type": "agent", "uses": {"model": "llm"}, "next": "score"},
        "score": {"type": "evaluation", "metrics": metrics} | scoring,
        "llm": {"type": "chat_model", "connection": "openai", "model": "small-1"},
    }
