"""`sabar pause` and `sabar resume`."""

from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.output import AsJson, one_line, show, show_json, show_table
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError


def pause(
    workflow: Annotated[
        str | None, typer.Argument(metavar="[WORKFLOW]", help="Without it, list the paused ones.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why, for whoever finds it paused.")] = None,
    as_json: AsJson = False,
) -> None:
    """Pause a workflow. It goes on accepting events, but starts nothing and sends no write."""
    if workflow is None:
        if reason is not None:
            raise SabarError("invalid_request", "Name the workflow to pause")
        _list_paused(as_json)
        return
    found = Client.configured().call(
        "POST", "workflows", workflow, "pause", json={"reason": reason}
    )
    if as_json:
        show_json(found)
        return
    paused = found["paused"]
    since = f"{workflow} is paused since {paused['at'][:19]} UTC, by {paused['by']['name']}"
    show(f"{since}: {paused['reason']}" if paused["reason"] else since)
    show(f"  Runs that wait: {paused['queued_runs']:,} queued, {paused['begun_runs']:,} begun")
    show("  Tests of the draft still run, with their writes")


def resume(
    workflow: Annotated[str, typer.Argument(metavar="WORKFLOW")],
    latest: Annotated[
        bool,
        typer.Option(
            "--latest/--keep-versions",
            help="Start queued runs on the published version, or on the one that accepted them.",
        ),
    ] = True,
    as_json: AsJson = False,
) -> None:
    """Resume a paused workflow. Its runs go on in order of arrival."""
    client = Client.configured()
    paused = client.call("GET", "workflows", workflow)["paused"]
    found = client.call("POST", "workflows", workflow, "resume", json={"latest": latest})
    if as_json:
        show_json(found)
        return
    show(f"{workflow} is resumed" if paused else f"{workflow} was not paused")
    if paused and paused["queued_runs"]:
        version = f"version {found['version']}" if latest else "the version that accepted them"
        show(f"  Queued runs start on {version}: {paused['queued_runs']:,}")
    if paused and paused["begun_runs"]:
        show(f"  Begun runs go on with their own version: {paused['begun_runs']:,}")


def _list_paused(as_json: bool) -> None:
    found = [each for each in Client.configured().items("workflows") if each["paused"]]
    if as_json:
        show_json({"items": found})
    else:
        show_table(("WORKFLOW", "SINCE (UTC)", "BY", "QUEUED", "BEGUN", "REASON"), map(_row, found))


def _row(workflow: Json) -> tuple[object, ...]:
    paused = workflow["paused"]
    counts = paused["queued_runs"], paused["begun_runs"]
    reason = paused["reason"] and one_line(paused["reason"])
    return workflow["name"], paused["at"][:19], paused["by"]["name"], *counts, reason
