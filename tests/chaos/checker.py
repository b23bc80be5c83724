"""Judges a chaos run from four logs, with none of Sabar's code.

`accepted` is the callers', `shop` the tool server's, `approver` the approver's, and `endings`
holds what the API said of each run at the end.
"""

import json
from collections import defaultdict

TOOLS = ("lookup", "charge", "reserve", "refund")
ASKED, EDITED = 30, 25

_NOT_IDEMPOTENT = ("charge", "refund")


def read_logs(folder):
    files = {name: folder / f"{name}.jsonl" for name in ("accepted", "shop", "approver", "endings")}
    return {
        name: [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []
        for name, file in files.items()
    }


def violations(accepted, shop, approver, endings):
    calls = defaultdict(list)
    for call in shop:
        calls[call["order"]].append(call)
    decisions = {each["order"]: each for each in reversed(approver)}
    runs = {each["run"]: each for each in endings}
    for order in accepted:
        made, decision = calls.pop(order["order"], []), decisions.get(order["order"])
        found = (
            *_of_calls(order, made, decision),
            *_of_ending(order, made, decision, runs.pop(order["run"], None)),
        )
        yield from (f"{order['order']} ({order['run']}): {each}" for each in found)
    yield from (f"{order}: the shop was called for an order that nobody placed" for order in calls)
    yield from (f"{run}: a run that no caller was told of" for run in runs)


def _of_calls(order, calls, decision):
    tool = order["tool"]
    if any(call["tool"] != tool for call in calls):
        yield "another tool ran"
    if tool in _NOT_IDEMPOTENT and len(calls) > 1:
        yield f"a write that is not idempotent ran {len(calls)} times"
    keys = {call["key"] for call in calls}
    if tool != "lookup" and calls and (len(keys) > 1 or None in keys):
        yield "a write's Idempotency-Key was missing or changed"
    if tool == "refund" and not all(
        decision and decision["at"] < call["at"] and decision["amount"] == call["amount"]
        for call in calls
    ):
        yield "a gated tool ran without its approval"


def _of_ending(order, calls, decision, ending):
    if ending is None:
        yield "an accepted run is lost"
        return
    if ending["listed"] != ending["status"]:
        yield f"it is {ending['status']}, and listed as {ending['listed']}"
    tool, output = order["tool"], ending["output"] or ""
    amount = decision["amount"] if decision else ASKED
    if ending["status"] == "waiting" and ending["awaits"] == ["outcome"]:
        if tool not in _NOT_IDEMPOTENT or amount is None:
            yield "it waits on the outcome of a call that could be repeated, or was rejected"
    elif ending["status"] != "succeeded":
        yield f"it did not reach its end, and is {ending['status']}"
    elif amount is None:
        if "rejected" not in output:
            yield f"its model was not told of the rejection: {output!r}"
    elif f"{tool} of {amount} for {order['order']}" not in output or not calls:
        yield f"it ended wrongly, with {output!r} after {len(calls)} calls"
