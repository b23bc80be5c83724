"""Judges a chaos trial from the logs of its callers and servers, with none of Sabar's code.

Each log is named after its writer or its content. `endings` holds what the API said of each
order's run at the end, and `NAME_endings` the same for the other kinds of traffic.
"""

import json
from collections import Counter, defaultdict

TOOLS = ("lookup", "charge", "reserve", "refund")
ASKED, EDITED = 30, 25

_NOT_IDEMPOTENT = ("charge", "refund")
_UNSTORED_SECONDS = 2
"""How long a tool executor may take to store the tokens that it has just been given."""


def read_logs(folder):
    logs = defaultdict(list)
    for file in folder.glob("*.jsonl"):
        logs[file.stem] = [json.loads(line) for line in file.read_text().splitlines()]
    return logs


def findings(logs):
    yield from violations(logs["accepted"], logs["shop"], logs["approver"], logs["endings"])
    yield from of_transcripts(logs["transcripts"])
    yield from of_reports(logs["reports"], logs["filed"])
    yield from of_feed(logs["feed"], logs["feed_endings"])
    yield from of_refreshes(logs["refreshes"], logs["stops"])
    yield from of_chats(logs["chats"], logs["replies"])
    for name in ("reports", "feed", "grants", "chats"):
        yield from (f"{name}: {each}" for each in of_runs(logs[name], logs[f"{name}_endings"]))
    yield from of_readiness(logs["readiness"])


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


def of_runs(sent, endings):
    """Each piece of work has one run, which succeeds."""
    if len(sent) != len(endings):
        yield f"{len(sent)} pieces of work have {len(endings)} runs"
    lost = {each["run"] for each in sent if "run" in each} - {each["run"] for each in endings}
    yield from (f"{run}: an accepted run is lost" for run in sorted(lost))
    for each in endings:
        if {each["status"], each["listed"]} != {"succeeded"}:
            yield f"{each['run']} is {each['status']}, listed as {each['listed']}: {each['error']}"


def of_transcripts(transcripts):
    for each in transcripts:
        if each["wrong"]:
            yield f"{each['about']}: the model got a wrong transcript, where {each['wrong']}"


def of_reports(reports, filed):
    digests = defaultdict(set)
    for each in filed:
        digests[each["job"]].add(each["digest"])
    for each in reports:
        if (got := digests[each["job"]]) != {each["digest"]}:
            yield f"{each['job']}: its text {'arrived changed' if got else 'never arrived'}"


def of_feed(feed, endings):
    runs = Counter(each["output"] for each in endings if each["status"] == "succeeded")
    for item in (each["item"] for each in feed):
        if (count := runs.pop(item, 0)) != 1:
            yield f"{item}: a polled item was taken by {count} runs"
    yield from (f"{item}: a run for an item that was not new" for item in runs)


def of_refreshes(refreshes, stops):
    """No refresh token is used twice, and none is refused.

    No client can help it if a new token dies with its holder. So a second use is excused if a tool
    executor was killed, or cut off from MongoDB, just as the first was answered.
    """
    stopped = [each["at"] for each in stops if each["process"].startswith("tool-executor")]
    first_used = {}
    for each in refreshes:
        token = each["token"]
        if token not in first_used:
            first_used[token] = each["at"]
            if each["error"]:
                yield f"a grant was lost: its refresh token got {each['error']}"
        elif not any(abs(at - first_used[token]) <= _UNSTORED_SECONDS for at in stopped):
            yield f"the refresh token {token} was used again"


def of_chats(chats, replies):
    """An answer may come twice after a crash, but the first of each comes in its turn."""
    said, answered = defaultdict(list), defaultdict(dict)
    for each in chats:
        said[each["chat"]].append(each["turn"])
    for each in replies:
        if each["other"] is None:
            answered[each["chat"]].setdefault(each["turn"])
        else:
            yield f"a chat got something else than its answer: {each['other']!r}"
    for chat, turns in said.items():
        if missing := [turn for turn in turns if turn not in answered[chat]]:
            yield f"{chat}: the messages {missing} got no answer"
        elif list(answered[chat]) != turns:
            yield f"{chat}: its answers came out of order"


def of_readiness(readiness):
    """What `/readyz` said while every disk of NATS was full."""
    for each in readiness:
        if not each["said"]:
            yield "/readyz did not say that NATS was out of order"
        if "NATS" in (each["said_serving"] or ""):
            yield "a serving replica left the rotation for want of NATS"
