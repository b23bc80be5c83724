"""`sabar runs list` and `sabar runs failures`."""

from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.output import AsJson, one_line, show, show_error, show_json, show_table
from sabar.contracts.base import Json

_TIMES = "2026-03-14, '2026-03-14 09:30', yesterday, or an age such as 2h. In UTC."

Words = Annotated[
    str, typer.Option("--q", "-q", help="Words of the input, or a run's, trace's or chat's id.")
]
Workflow = Annotated[str, typer.Option(help="Only this workflow's.")]
Tags = Annotated[
    list[str] | None, typer.Option(metavar="NAME:VALUE", help="With this tag. Can be repeated.")
]
Since = Annotated[str, typer.Option(metavar="TIME", help=f"Started then or later: {_TIMES}")]
Until = Annotated[
    str, typer.Option(metavar="TIME", help="Started before then. A day alone is included.")
]
Error = Annotated[str, typer.Option(metavar="CODE", help="With this error code.")]
Node = Annotated[str, typer.Option(help="Failed at this node.")]
Version = Annotated[int | None, typer.Option(min=1, help="Of this published version.")]
Conversation = Annotated[str, typer.Option(metavar="ID", help="The turns of this conversation.")]


def list_runs(
    context: typer.Context,
    q: Words = "",
    workflow: Workflow = "",
    status: Annotated[str, typer.Option(help="Only those with this status.")] = "",
    tag: Tags = None,
    since: Since = "",
    until: Until = "",
    error: Error = "",
    node: Node = "",
    version: Version = None,
    conversation: Conversation = "",
    run_id: Annotated[str, typer.Option("--id", metavar="RUN", help="Only this run.")] = "",
    replaced: Annotated[
        bool | None, typer.Option(help="Only those that another run has replaced, or not.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=500)] = 20,
    cursor: Annotated[str, typer.Option(help="Go on from an earlier list.")] = "",
    as_json: AsJson = False,
) -> None:
    """List the latest runs that meet every condition."""
    if context.invoked_subcommand:
        return
    query = _given(q=q, workflow=workflow, status=status.lower(), tag=tag, since=since, until=until)
    query |= _given(error=error, node=node, version=version, conversation=conversation)
    page = _full_page(query | _given(id=run_id, replaced=replaced, cursor=cursor), limit)
    if as_json:
        show_json(page)
        return
    header = (
        "RUN",
        "WORKFLOW",
        "VERSION",
        "STATUS",
        "CREATED (UTC)",
        "ERROR",
        "NODE",
        "TAGS",
        "INPUT",
    )
    show_table(header, map(_row, page["items"]))
    _show_notes(page)
    if page["next"] and page["items"] and context.info_name == "list":
        show_error(f"For older runs, add --cursor {page['next']}")


def group_failures(
    q: Words = "",
    workflow: Workflow = "",
    tag: Tags = None,
    since: Since = "",
    until: Until = "",
    error: Error = "",
    node: Node = "",
    version: Version = None,
    conversation: Conversation = "",
    with_replaced: Annotated[
        bool, typer.Option("--with-replaced", help="Also count those that a run has replaced.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Count the failed runs by workflow, node and error."""
    query = _given(q=q, workflow=workflow, tag=tag, since=since, until=until, error=error)
    query |= _given(node=node, version=version, conversation=conversation)
    query |= {} if with_replaced else {"replaced": False}
    groups = Client.configured().call("GET", "runs", "failures", params=query)
    if as_json:
        show_json(groups)
        return
    header = "RUNS", "WORKFLOW", "NODE", "ERROR", "FIRST (UTC)", "LAST (UTC)", "LATEST MESSAGE"
    show_table(header, map(_group_row, groups["items"]))
    if others := groups["total"] - sum(group["count"] for group in groups["items"]):
        show(f"{others:,} more are in smaller groups")
    if since := groups["counted_since"]:
        show_error(f"note: only failures since {since[:19]} are counted. For more, give --since")
    _show_notes(groups)


def _given(**conditions: Json) -> dict[str, Json]:
    return {name: value for name, value in conditions.items() if value not in ("", None)}


def _full_page(query: dict[str, Json], limit: int) -> Json:
    """A slow search answers with what it has, so ask on until the list is full or ends."""
    client = Client.configured()
    page = client.page("runs", **query, limit=limit)
    while page["next"] and (left := limit - len(page["items"])):
        more = client.page("runs", **query | {"cursor": page["next"], "limit": left})
        page |= {"items": page["items"] + more["items"], "next": more["next"]}
    return page


def _row(run: Json) -> tuple[object, ...]:
    error = run["error"] or {}
    status = f"{run['status']}, replaced" if run.get("replaced_by") else run["status"]
    tags = " ".join(f"{name}:{value}" for name, value in run.get("tags", {}).items())
    said = ": ".join(filter(None, (run.get("sender"), run.get("input_start"))))
    about = run["id"], run["workflow"], run["version"], status, run["created_at"][:19]
    texts = one_line(tags, 60) or None, one_line(said, 60) or None
    return *about, error.get("code"), error.get("node"), *texts


def _group_row(group: Json) -> tuple[object, ...]:
    error, times = group["error"], (group["first_at"][:19], group["last_at"][:19])
    cause = group["workflow"], error["node"], error["code"]
    return group["count"], *cause, *times, one_line(error["message"], 80)


def _show_notes(answer: Json) -> None:
    for note in answer.get("notes", ()):
        show_error(f"note: {note['message']}")
