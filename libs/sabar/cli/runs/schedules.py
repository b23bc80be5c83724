"""`sabar schedules`."""

from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.output import AsJson, show, show_json, show_table
from sabar.contracts.base import Json

_REASONS = {
    "overlap": "the run before had not ended",
    "queue_full": "too many times were queued",
    "missed": "Sabar was late",
    "republished": "the schedule was changed",
    "paused": "the workflow was paused",
}
_NEVER_FIRED: dict[str, Json] = {"last_success_at": None, "queued": [], "skipped": []}


def schedules(
    workflow: Annotated[str | None, typer.Argument(metavar="[WORKFLOW]")] = None,
    as_json: AsJson = False,
) -> None:
    """List the published schedules and polls, with what they have queued, skipped or failed."""
    client = Client.configured()
    found = (
        [client.call("GET", "workflows", workflow)] if workflow else [*client.items("workflows")]
    )
    listed = [
        {"workflow": each["name"], "node": node, "next_at": at}
        | each["schedule_status"].get(node, _NEVER_FIRED)
        for each in found
        for node, at in each["schedules"].items()
    ]
    polls = [
        {"workflow": each["name"], "node": node} | status
        for each in found
        for node, status in each.get("polls", {}).items()
    ]
    if as_json:
        show_json({"items": listed, "polls": polls})
        return
    if listed or not polls:
        _show_schedules(listed)
    if listed and polls:
        show()
    if polls:
        _show_polls(polls)


def _show_polls(polls: list[Json]) -> None:
    header = ("WORKFLOW", "POLL", "NEXT (UTC)", "LAST POLL", "ITEMS SINCE", "FAILURES")
    show_table(header, map(_poll_row, polls))
    for each in polls:
        where = f"{each['workflow']}: '{each['node']}'"
        if error := each["error"]:
            show(f"{where} fails ({error['code']}): {error['message']}")
        if each["restarted"] and (at := each["since"]):
            show(f"{where} has a new source: the items that were there at {at[:19]} started no run")
        if at := each["moved_at"]:
            show(
                f"{where} found its connection at a new address at {at[:19]}, and kept its place. "
                "If that server holds other items, give the node a new connection"
            )
        for item in each["skipped"]:
            show(f"{where} skipped item {item['id']} at {item['at'][:19]}: {item['reason']}")


def _poll_row(each: Json) -> tuple[object, ...]:
    times = (at and at[:19] for at in (each["next_at"], each["last_polled_at"], each["since"]))
    return each["workflow"], each["node"], *times, each["failures"]


def _show_schedules(listed: list[Json]) -> None:
    rows = map(_schedule_row, listed)
    show_table(("WORKFLOW", "NODE", "NEXT (UTC)", "LAST SUCCESS", "QUEUED"), rows)
    for each in listed:
        for skip in each["skipped"]:
            show(f"{each['workflow']}: '{each['node']}' skipped {_skipped(skip)}")


def _schedule_row(each: Json) -> tuple[object, ...]:
    times = (at and at[:19] for at in (each["next_at"], each["last_success_at"]))
    return each["workflow"], each["node"], *times, len(each["queued"])


def _skipped(skip: Json) -> str:
    times = " to ".join(dict.fromkeys((skip["first"][:19], skip["last"][:19])))
    run = f" ({skip['run']})" if skip["run"] else ""
    return f"{times}: {_REASONS.get(skip['reason'], skip['reason'])}{run}"
