"""`sabar approvals`."""

import json
from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.output import AsJson, one_line, show, show_error, show_json, show_table
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.values import parse_json
from sabar.runtime.hosting.settings import load_settings

app = typer.Typer(rich_markup_mode=None)

RequestId = Annotated[str, typer.Argument(metavar="REQUEST")]
Comment = Annotated[str | None, typer.Option(help="The model reads it.")]


@app.callback(invoke_without_command=True)
def approvals(
    context: typer.Context,
    status: Annotated[str, typer.Option(help="Only those with this status, or all.")] = "pending",
    workflow: Annotated[str, typer.Option(help="Only this workflow's.")] = "",
    run: Annotated[str, typer.Option(help="Only those of this run and its children.")] = "",
    limit: Annotated[int, typer.Option(min=1, max=500)] = 50,
    as_json: AsJson = False,
) -> None:
    """List the requests that wait for a person; or show or decide one."""
    if context.invoked_subcommand:
        return
    status = "" if status.lower() == "all" else status.lower()
    page = Client.configured().page(
        "approvals", status=status, workflow=workflow, run=run, limit=limit
    )
    if as_json:
        show_json(page)
        return
    rows = (
        (
            *map(each.get, ("id", "status", "kind", "workflow")),
            each["tool"] or one_line(each["message"], 40),
            None if each["arguments"] is None else one_line(each["arguments"], 60),
        )
        for each in page["items"]
    )
    show_table(("REQUEST", "STATUS", "KIND", "WORKFLOW", "ABOUT", "ARGUMENTS"), rows)


@app.command("show")
def show_request(request: RequestId, as_json: AsJson = False) -> None:
    """Show a request with its exact arguments."""
    found = Client.configured().call("GET", "approvals", request)
    if as_json:
        show_json(found)
        return
    for name in ("id", "kind", "status", "workflow", "run_id", "tool", "effect", "expires_at"):
        if found[name]:
            show(f"{name}: {found[name]}")
    if starter := found["started_by"]:
        show(f"started_by: {json.dumps(starter['name'])} ({starter['email'] or starter['id']})")
    for notice in found["notices"]:
        error = f" ({notice['error']})" if notice["error"] else ""
        show(f"notice to {notice['to'] or notice['connection']}: {notice['status']}{error}")
    show(f"message: {found['message']}")
    # Escaped, so that no invisible sign hides in what is approved.
    show(f"arguments: {json.dumps(found['arguments'], indent=2)}")
    if found["verdict"]:
        show(f"verdict: {json.dumps(found['verdict'], indent=2)}")


@app.command()
def approve(
    request: RequestId,
    arguments: Annotated[str | None, typer.Option(help="JSON, in place of the request's.")] = None,
    comment: Comment = None,
    as_json: AsJson = False,
) -> None:
    """Let a call or a step go ahead."""
    edited = None
    if arguments is not None:
        edited = parse_json(arguments, load_settings(), "The arguments' text")
        if edited is None:
            raise SabarError("invalid_input", "Leave --arguments out to approve the original ones")
    _decide(request, as_json, decision="approve", arguments=edited, comment=comment)


@app.command()
def reject(request: RequestId, comment: Comment = None, as_json: AsJson = False) -> None:
    """Refuse a call or a step."""
    _decide(request, as_json, decision="reject", comment=comment)


@app.command()
def settle(
    request: RequestId,
    decision: Annotated[str, typer.Argument(help="retry, done or fail.")],
    result: Annotated[str | None, typer.Option(help="With done: JSON to go on with.")] = None,
    comment: Comment = None,
    as_json: AsJson = False,
) -> None:
    """Settle a write whose outcome is unknown: run it again, mark it done, or fail the run."""
    given = result and parse_json(result, load_settings(), "The result")
    _decide(request, as_json, decision=decision, result=given, comment=comment)


def _decide(request: str, as_json: bool, **decision: Json) -> None:
    decided = Client.configured().call("POST", "approvals", request, json=decision)
    if as_json:
        show_json(decided)
    else:
        show(f"{request} is {decided['status']}. To follow: sabar runs show {decided['run_id']}")


@app.command()
def address(
    connection: str,
    register: Annotated[bool, typer.Option(help="Have the service call it from now on.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the address that takes a channel's presses if no workflow has its trigger."""
    client, route = Client.configured(), ("connections", connection, "address")
    found = client.call("POST", *route, "register") if register else client.call("GET", *route)
    if as_json:
        show_json(found)
        return
    show(found["url"])
    if names := ", ".join(found["triggers_in"]):
        show_error(f"It is not needed, as these workflows take the presses: {names}")
    for warning in found["warnings"]:
        show_error(f"warning: {warning}")
    if refused := found.get("refused"):
        why = refused["failure"]["message"]
        show_error(f"warning: A request was refused at {refused['at'][:19]} UTC: {why}")
