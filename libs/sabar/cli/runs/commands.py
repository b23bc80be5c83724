"""`sabar run` and `sabar runs`."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.output import AsJson, show, show_error, show_json
from sabar.cli.runs import files, search
from sabar.cli.runs.progress import follow, show_outcome, warn_if_paused
from sabar.contracts.base import Json
from sabar.contracts.failures import OUTCOME_UNKNOWN, SabarError
from sabar.contracts.media_types import media_type
from sabar.contracts.values import parse_json
from sabar.runtime.formats.text import body_text
from sabar.runtime.hosting.settings import load_settings

app = typer.Typer(rich_markup_mode=None)

RunId = Annotated[str, typer.Argument(metavar="RUN")]


def run(
    name: Annotated[str, typer.Argument(help="The workflow.")],
    given: Annotated[
        str | None,
        typer.Option("--input", help="JSON or text; @FILE reads a file, and @- standard input."),
    ] = None,
    attach: files.Attach = None,
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="Make the run a turn of this conversation.")
    ] = None,
    trigger: Annotated[str | None, typer.Option(help="The trigger, if there are several.")] = None,
    draft: Annotated[bool, typer.Option("--draft", help="Run the draft.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a workflow and show its steps as they happen."""
    client = Client.configured()
    body = {"input": read_input(given, "The input"), "trigger": trigger, "draft": draft}
    body["conversation"] = conversation
    body["attachments"] = [files.upload_file(client, path)["id"] for path in attach or ()]
    follow_to_end(client, client.call("POST", "workflows", name, "runs", json=body)["id"], as_json)


def follow_to_end(client: Client, run_id: str, as_json: bool) -> None:
    """Follow a run to its end, and exit with 1 unless it succeeds."""
    warn_if_paused(client.call("GET", "runs", run_id))
    try:
        if as_json:
            for _ in client.events(run_id):
                pass
        else:
            follow(client, run_id)
    except KeyboardInterrupt:
        show_error(f"\nThe run goes on. To stop it: sabar runs cancel {run_id}")
        raise
    ended = client.call("GET", "runs", run_id)
    (show_json if as_json else show_outcome)(ended)
    if ended["status"] != "succeeded":
        raise typer.Exit(1)


def confirm(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def read_input(given: str | None, subject: str) -> Json:
    if given is None:
        return None
    if given.startswith("@"):
        try:
            content = sys.stdin.buffer.read() if given == "@-" else Path(given[1:]).read_bytes()
        except OSError as error:
            raise SabarError("invalid_input", f"Cannot read {given[1:]}: {error}") from None
        if (text := body_text(content, media_type("text/plain"))) is None:
            raise SabarError("invalid_input", f"Cannot read {given[1:]}: it is not text")
        given = text
    # Broken JSON is a mistake to report, not a text to pass on.
    is_json = given.lstrip().startswith(("{", "[", '"'))
    return parse_json(given, load_settings(), subject) if is_json else given


app.callback(
    invoke_without_command=True,
    help="List the latest runs; or show, cancel, retry, fork or delete one.",
)(search.list_runs)
app.command("list")(search.list_runs)
app.command("failures")(search.group_failures)


@app.command("show")
def show_run(run_id: RunId, as_json: AsJson = False) -> None:
    """Show a run's steps, following it if it has not ended. --json gives it as it is now."""
    client = Client.configured()
    if as_json:
        steps = list(client.items("runs", run_id, "steps"))
        show_json(client.call("GET", "runs", run_id) | {"steps": steps})
    else:
        # No event announces a stall, and following would wait in silence.
        warn_if_paused(found := client.call("GET", "runs", run_id))
        if stalled := found.get("stalled"):
            show_error(f"warning: this run cannot go on for now: {stalled['message']}")
        follow(client, run_id)
        show_outcome(client.call("GET", "runs", run_id))


@app.command()
def cancel(run_id: RunId, as_json: AsJson = False) -> None:
    """Stop a run."""
    answer = Client.configured().call("POST", "runs", run_id, "cancel")
    if as_json:
        show_json(answer)
    else:
        show(f"{run_id} {'is cancelled' if answer['ended_at'] else 'will be cancelled'}")


@app.command()
def delete(run_id: RunId) -> None:
    """Erase an ended run, with its children, files and memories. This cannot be undone."""
    Client.configured().call("DELETE", "runs", run_id)
    show(f"{run_id} is deleted")


@app.command()
def retry(
    run_id: RunId,
    latest: Annotated[
        bool, typer.Option("--latest", help="Go on with the published version, as a new run.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Go on from a run's failed step."""
    client = Client.configured()
    if latest:
        replacement = client.call("POST", "runs", run_id, "retry", json={"latest": True})
        follow_to_end(client, replacement["id"], as_json)
        return
    failed = client.call("GET", "runs", run_id)
    failed_at = failed["ended_at"]
    in_doubt = (failed.get("error") or {}).get("code") == OUTCOME_UNKNOWN
    # A script cannot be asked, and goes on as it always has.
    if in_doubt and sys.stdin.isatty() and not confirm("The write may be done. Send it again?"):
        raise SabarError("cancelled", "Nothing was sent")
    answer = client.call("POST", "runs", run_id, "retry")
    # Until a busy platform takes the retry, the run still shows its old failure.
    while answer["ended_at"] == failed_at and not answer.get("replaced_by"):
        time.sleep(0.5)
        answer = client.call("GET", "runs", run_id)
    follow_to_end(client, run_id, as_json)
