"""`sabar bulk`: cancel or retry every run that a filter matches, and follow those jobs."""

import secrets
import time
from collections.abc import Iterator
from itertools import islice
from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.lists import format_actor, format_time, refuse_early_options, show_items
from sabar.cli.common.output import AsJson, one_line, show, show_error, show_json
from sabar.cli.runs import search
from sabar.cli.runs.commands import confirm
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError

app = typer.Typer(rich_markup_mode=None)

JobId = Annotated[str, typer.Argument(metavar="JOB")]
Everything = Annotated[bool, typer.Option("--all", help="Confirm that no filter is meant.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the preview, and change nothing.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask before starting.")]
Detach = Annotated[bool, typer.Option("--detach", help="Start the job, and do not follow it.")]

_POLL_SECONDS = 0.5
_DONE = {"cancel": "cancelled", "retry": "retried"}
_WAITS = {"paused": "a workflow is paused", "busy": "a workflow has enough to do"}


@app.callback(invoke_without_command=True)
def jobs(context: typer.Context, workflow: search.Workflow = "", as_json: AsJson = False) -> None:
    """List the latest bulk jobs; or start, follow or stop one."""
    if context.invoked_subcommand:
        refuse_early_options(context)
        return
    latest = islice(Client.configured().items("bulk-jobs", workflow=workflow), 50)
    header = "JOB", "ACTION", "STATUS", "MATCHED", "DONE", "SKIPPED", "STARTED", "BY", "FILTER"
    show_items(latest, as_json, header, _job_row)


@app.command()
def retry(
    q: search.Words = "",
    workflow: search.Workflow = "",
    tag: search.Tags = None,
    since: search.Since = "",
    until: search.Until = "",
    error: search.Error = "",
    node: search.Node = "",
    version: search.Version = None,
    conversation: search.Conversation = "",
    latest: Annotated[
        bool, typer.Option("--latest", help="Go on with the published version.")
    ] = False,
    everything: Everything = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Retry every failed run that matches, from its failed step."""
    wanted = _given(q=q, workflow=workflow, tag=tag, since=since, until=until, error=error)
    wanted |= _given(node=node, version=version, conversation=conversation)
    body = {"action": "retry", "filter": wanted, "latest": latest, "all": everything}
    _start(body, dry_run=dry_run, yes=yes, detach=detach, as_json=as_json)


@app.command()
def cancel(
    q: search.Words = "",
    workflow: search.Workflow = "",
    status: Annotated[str, typer.Option(help="Only queued, running or waiting ones.")] = "",
    tag: search.Tags = None,
    since: search.Since = "",
    until: search.Until = "",
    version: search.Version = None,
    conversation: search.Conversation = "",
    everything: Everything = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Cancel every run that matches and has not ended."""
    wanted = _given(q=q, workflow=workflow, status=status.lower(), tag=tag, since=since)
    wanted |= _given(until=until, version=version, conversation=conversation)
    body = {"action": "cancel", "filter": wanted, "all": everything}
    _start(body, dry_run=dry_run, yes=yes, detach=detach, as_json=as_json)


@app.command("show")
def show_job(job_id: JobId, as_json: AsJson = False) -> None:
    """Show a job, following it if it has not ended. --json gives it as it is now."""
    client = Client.configured()
    job = client.call("GET", "bulk-jobs", job_id)
    _show(job if as_json else _followed(client, job), as_json)


@app.command()
def skipped(job_id: JobId, as_json: AsJson = False) -> None:
    """List the runs that a job has skipped, and why."""
    show_items(
        Client.configured().items("bulk-jobs", job_id, "skipped"),
        as_json,
        ("RUN", "WORKFLOW", "REASON", "SEE ALSO", "MESSAGE"),
        lambda each: [each[key] for key in ("run", "workflow", "code", "related_run", "message")],
    )


@app.command()
def stop(job_id: JobId, as_json: AsJson = False) -> None:
    """Stop a job. The runs that it has already retried go on."""
    client = Client.configured()
    _show(_followed(client, client.call("POST", "bulk-jobs", job_id, "stop")), as_json)


def _given(**conditions: Json) -> dict[str, Json]:
    return {name: value for name, value in conditions.items() if value not in ("", None)}


def _start(body: Json, *, dry_run: bool, yes: bool, detach: bool, as_json: bool) -> None:
    if not (body["filter"] or body["all"]):
        raise SabarError("invalid_input", "Give a filter, such as --workflow, or pass --all")
    client = Client.configured()
    if dry_run or not yes:
        preview = client.call("POST", "runs", "bulk", json=body | {"dry_run": True})
        if dry_run and as_json:
            show_json(preview)
            return
        (show_error if as_json else show)("\n".join(_preview_lines(body["action"], preview)))
        if dry_run:
            return
        if preview["matched"] and not confirm(f"{body['action'].capitalize()} them?"):
            raise SabarError("cancelled", "Nothing was changed. Answer y, or pass --yes")
        if not preview["matched"]:
            return
    once = {"Idempotency-Key": secrets.token_hex(12)}
    job = client.call("POST", "runs", "bulk", json=body, headers=once)
    _show(job if detach else _followed(client, job), as_json)


def _followed(client: Client, job: Json) -> Json:
    shown = None
    try:
        while not job["ended_at"]:
            if (line := _progress(job)) != shown:
                show_error(shown := line)
            time.sleep(_POLL_SECONDS)
            job = client.call("GET", "bulk-jobs", job["id"])
    except KeyboardInterrupt:
        show_error(f"\nThe job goes on. To stop it: sabar bulk stop {job['id']}")
        raise
    return job


def _progress(job: Json) -> str:
    counts = f"{job['done']:,} {_DONE[job['action']]}, {job['skipped']:,} skipped"
    waits = f", waiting as {_WAITS[job['waiting']]}" if job["waiting"] in _WAITS else ""
    return f"{job['id']} {job['status']}: {counts}, of {job['matched']:,}{waits}"


def _show(job: Json, as_json: bool) -> None:
    if as_json:
        show_json(job)
        return
    show(_progress(job))
    if job["outcomes"]:
        counts = (f"{count:,} {status}" for status, count in sorted(job["outcomes"].items()))
        show(f"The retried runs now: {', '.join(counts)}")
    for line in _reason_lines(job):
        show(line)
    if job["skipped"]:
        show(f"To list them: sabar bulk skipped {job['id']}")


def _preview_lines(action: str, preview: Json) -> Iterator[str]:
    matched, examined = preview["matched"], preview["examined"]
    yield f"Runs that match: {matched:,}"
    for workflow, version in preview["versions"].items():
        yield f"Those of '{workflow}' go on with version {version}"
    if action == "retry" and matched:
        among = f" (of the newest {examined:,}, a sample)" if examined < matched else ""
        yield f"Would be skipped: {preview['skipped']:,}{among}"
        yield from _reason_lines(preview)
        yield from (f"note: {each['message']}" for each in preview["notices"])
        for workflow in preview["paused"]:
            yield f"'{workflow}' is paused, so the job waits until it is resumed"


def _reason_lines(about: Json) -> Iterator[str]:
    for each in about["reasons"]:
        yield f"  {each['count']:,} {each['code']}: {each['message']} (such as {each['example']})"


def _job_row(job: Json) -> tuple[object, ...]:
    action = "retry, latest" if job["latest"] else job["action"]
    wanted = {name: value for name, value in job["filter"].items() if value not in (None, [])}
    counts = job["matched"], job["done"], job["skipped"]
    started = format_time(job["created_at"]), format_actor(job["created_by"])
    return job["id"], action, job["status"], *counts, *started, one_line(wanted, 80)
