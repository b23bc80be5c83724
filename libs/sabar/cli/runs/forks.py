"""`sabar runs fork` and `sabar runs compare`. This module's `app` is all of `sabar runs`."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.lists import format_time, show_items
from sabar.cli.common.output import AsJson, one_line, show, show_error, show_json
from sabar.cli.runs.commands import RunId, confirm, follow_to_end, read_input
from sabar.cli.runs.commands import app as app
from sabar.cli.runs.progress import failure_line
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.values import as_text

_APPROVALS = {
    "always": "asks for approval",
    "sometimes": "asks for approval if its condition holds",
    "never": "does not ask for approval",
}
_CHANGES = {"only_left": "only in the first", "only_right": "only in the second"}
_CONTEXT_CHARS = 30


@app.command()
def fork(
    run_id: RunId,
    node: Annotated[str, typer.Argument(metavar="NODE", help="Or one step, such as 'send[3]'.")],
    state: Annotated[
        str | None, typer.Option(help="A JSON object of values to set there, or @FILE.")
    ] = None,
    draft: Annotated[bool, typer.Option("--draft", help="Go on with the draft.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before writing again.")] = False,
    preview: Annotated[bool, typer.Option("--preview", help="Start nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Start a new run from a node of this one, reusing the steps before it."""
    values = read_input(state, "The state")
    if not isinstance(values, dict | None):
        raise SabarError("invalid_input", '--state takes a JSON object, such as {"tries": 0}')
    client, body = Client.configured(), {"from_node": node, "state": values, "draft": draft}
    shown = client.call("POST", "runs", run_id, "fork", "preview", json=body)
    if preview and as_json:
        show_json(shown)
        return
    (show_error if as_json else show)("\n".join(_preview_lines(shown)))
    if preview:
        return
    if shown["writes"] and not (yes or confirm("Start the fork?")):
        raise SabarError("cancelled", "Nothing was started. Answer y, or pass --yes")
    follow_to_end(client, client.call("POST", "runs", run_id, "fork", json=body)["id"], as_json)


@app.command()
def forks(run_id: RunId, as_json: AsJson = False) -> None:
    """List a run's forks."""
    show_items(
        Client.configured().items("runs", run_id, "forks"),
        as_json,
        ("RUN", "FROM", "VERSION", "STATUS", "CREATED"),
        lambda run: (
            run["id"],
            run["forked_from"]["node"],
            run["version"] or "draft",
            run["status"],
            format_time(run["created_at"]),
        ),
    )


@app.command()
def compare(
    run_id: RunId,
    other: Annotated[
        str | None, typer.Argument(metavar="[OTHER]", help="Leave it out for a fork's source.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show where two runs differ, step by step."""
    client = Client.configured()
    if other is None:
        if not (point := client.call("GET", "runs", run_id)["forked_from"]):
            raise SabarError("invalid_input", f"{run_id} is not a fork: name a second run")
        run_id, other = point["run"], run_id
    found = client.call("GET", "runs", run_id, "compare", other)
    if as_json:
        show_json(found)
        return
    for mark, run in (("-", found["left"]), ("+", found["right"])):
        tokens = run["usage"]["input_tokens"] + run["usage"]["output_tokens"]
        show(f"{mark} {run['id']} {run['status']} ({tokens} tokens)")
    for pair in found["steps"]:
        show(f"{pair['id']}: {_CHANGES.get(pair['change'], pair['change'])}")
        for aspect in pair["differs"]:
            texts = [_aspect(pair[side], aspect) for side in ("left", "right")]
            # Two long texts may begin alike.
            alike = next((i for i, (a, b) in enumerate(zip_longest(*texts)) if a != b), 0)
            skipped = max(alike - _CONTEXT_CHARS, 0)
            for mark, text in zip("-+", texts, strict=True):
                show(f"  {mark} {aspect}: {'…' * bool(skipped)}{one_line(text[skipped:])}")


def _preview_lines(shown: Json) -> Iterator[str]:
    yield f"Reused: {_format_nodes(shown['reused']) or 'nothing'}"
    if shown["unfinished"]:
        yield f"Had not ended, so run from their start: {_format_nodes(shown['unfinished'])}"
    yield from (f"Note: {notice['message']}." for notice in shown["notices"])
    yield "Writes that could run again:" if shown["writes"] else "No write can run again."
    for write in shown["writes"]:
        name = f"{write['tool']}, a tool of {write['node']}" if write["tool"] else write["node"]
        kind = f"runs the workflow {write['workflow']}" if write["workflow"] else write["type"]
        how = "simulated" if write["simulated"] else _APPROVALS[write["approval"]]
        yield f"  {name} ({kind}): {how}; calls before: {write['made']}"
        for past in write["calls"]:
            call = past["call"]
            result = failure_line(call["error"]) if call["error"] else "no result"
            result = call["output"]["raw"] if call["output"] else result
            yield f"    {past['step']}: {one_line(call['input'])} -> {one_line(result, 80)}"


def _format_nodes(nodes: Json) -> str:
    return ", ".join(n["node"] + (f" ({n['steps']:,} steps)" * (n["steps"] > 1)) for n in nodes)


def _aspect(step: Json, aspect: str) -> str:
    value = step[aspect]
    if aspect == "calls":
        value = [
            [call["model"] or call["name"], call["input"], *map(call.get, ("error", "output"))]
            for call in value
        ]
    elif value and aspect in ("output", "error"):
        value = value["raw"] if aspect == "output" else failure_line(value)
    return "none" if value is None else as_text(value)
