"""`sabar eval`."""

import json
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.output import AsJson, show, show_error, show_json
from sabar.cli.evaluations.checks import Threshold, checks_of, refuse_unknown
from sabar.cli.evaluations.junit import junit
from sabar.cli.evaluations.manage import fetch_comparison, fetch_rows, with_rows
from sabar.cli.evaluations.report import show_comparison, show_evaluation, show_problems
from sabar.cli.local.progress import count_progress
from sabar.contracts.base import Json
from sabar.contracts.evaluations import Evaluation
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.values import parse_json

CHECK_FAILED = 3
"""Apart from 1, so that a script can tell a worse workflow from an evaluation that did not run."""

_POLL_SECONDS = 0.3
_RECONNECT_SECONDS = 120
_FILES = (".yaml", ".yml", ".json")


def _option(*names: str, metavar: str, help: str) -> Json:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


Many = list[str] | None


def evaluate(
    workflow: Annotated[str, typer.Argument(help="A name, or a file, which is not saved.")],
    draft: Annotated[bool, typer.Option("--draft", help="Evaluate the draft.")] = False,
    version: Annotated[int | None, typer.Option(min=1, help="Evaluate this version.")] = None,
    changes: Annotated[
        Many, _option("--set", metavar="NODE.SETTING=VALUE", help="Change a setting for this once.")
    ] = None,
    table: Annotated[str | None, typer.Option(help="In place of the trigger's.")] = None,
    trigger: Annotated[str | None, typer.Option(help="If there are several.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first rows.")] = None,
    label: Annotated[str | None, typer.Option(help="A name to know it by.")] = None,
    least: Annotated[
        Many, _option("--min", metavar="NAME=NUMBER", help="Fail if a metric's mean is lower.")
    ] = None,
    most: Annotated[
        Many,
        _option("--max", metavar="NAME=NUMBER", help="Fail if it, `cost` or `latency` is higher."),
    ] = None,
    max_errors: Annotated[int, typer.Option(min=0, help="Rows that may fail or lack a score.")] = 0,
    baseline: Annotated[
        str | None,
        _option(metavar="EVALUATION", help="Fail if clearly worse than it, or than the `last`."),
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write a JSON report.")] = None,
    junit_file: Annotated[Path | None, typer.Option("--junit", help="Write JUnit XML.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run a workflow on each row of its table. Exits with 3 if a check fails."""
    thresholds = [Threshold.read(each, is_least=True) for each in least or ()]
    thresholds += (Threshold.read(each, is_least=False) for each in most or ())
    name, source = _name_and_source(workflow)
    client = Client.configured()
    before = _baseline(client, name, baseline) if baseline else None
    body: dict[str, Json] = {"draft": draft, "source": source, "settings": _settings(changes or [])}
    body |= {"table": table, "trigger": trigger, "limit": limit, "label": label}
    body |= {"version": version} if version else {}
    begun = client.call("POST", "workflows", name, "evaluations", json=body)
    evaluation = _follow(client, Evaluation.model_validate(begun), thresholds)
    rows = fetch_rows(client, evaluation.id)
    # The baseline may have been started beside this one, and still be running.
    before = _follow(client, before, []) if before and not before.ended_at else before
    compared = fetch_comparison(client, before.id, evaluation.id) if before else None
    if before and before.workflow == name and before.generation < evaluation.generation:
        show_error(f"warning: the baseline {before.id} ran on a deleted workflow of this name")
    checks = list(checks_of(evaluation, thresholds, max_errors, compared[0] if compared else None))
    passed = all(check.passed for check in checks)
    whole = with_rows(evaluation, rows) | {"passed": passed, "checks": [*map(asdict, checks)]}
    whole["comparison"] = compared and with_rows(*compared)
    if as_json:
        show_json(whole)
    else:
        show_evaluation(evaluation)
        show_problems(evaluation, rows)
        if compared:
            show()
            show_comparison(*compared)
        show()
        for check in checks:
            show(f"{'pass' if check.passed else 'FAIL'}  {check.name}: {check.found}")
    if report:
        _write(report, json.dumps(whole, indent=2).encode())
    if junit_file:
        _write(junit_file, junit(evaluation, rows, checks))
    if not passed:
        raise typer.Exit(CHECK_FAILED)


def _name_and_source(workflow: str) -> tuple[str, str | None]:
    if not workflow.lower().endswith(_FILES):
        return workflow, None
    from sabar.cli.authoring.workflows import read_valid_workflow  # Slow to import.

    return read_valid_workflow(Path(workflow))


def _settings(changes: list[str]) -> dict[str, dict[str, Json]]:
    settings: defaultdict[str, dict[str, Json]] = defaultdict(dict)
    for change in changes:
        place, equals, text = change.partition("=")
        node, _, setting = place.strip().rpartition(".")
        if not (equals and node and setting):
            message = f"'{change[:100]}' is not NODE.SETTING=VALUE, as in mini.model=gpt-5.5"
            raise SabarError("invalid_request", message)
        settings[node][setting] = text
        with suppress(SabarError):
            settings[node][setting] = parse_json(text, Limits(), "The value")
    return settings


def _baseline(client: Client, workflow: str, asked: str) -> Evaluation:
    """Find the evaluation to compare with, before any model is paid for."""
    if asked != "last":
        return Evaluation.model_validate(client.call("GET", "evaluations", asked))
    for each in map(Evaluation.model_validate, client.items("evaluations", workflow=workflow)):
        if each.totals and each.totals.succeeded and each.outcome not in ("cancelled", "refused"):
            return each
    raise SabarError("not_found", f"'{workflow}' has no finished evaluation to compare with")


def _follow(client: Client, evaluation: Evaluation, thresholds: list[Threshold]) -> Evaluation:
    try:
        refuse_unknown(thresholds, evaluation)
    except SabarError:
        with suppress(SabarError):
            client.call("POST", "evaluations", evaluation.id, "cancel")
        raise
    try:
        with count_progress(f"Evaluating {evaluation.workflow}", evaluation.rows, "rows") as report:
            while evaluation.ended_at is None:
                time.sleep(_POLL_SECONDS)
                evaluation = _fetch(client, evaluation.id)
                report(evaluation.done)
    except KeyboardInterrupt:
        show_error(f"It goes on. To stop it: sabar evaluations cancel {evaluation.id}")
        raise
    return evaluation


def _fetch(client: Client, id_: str) -> Evaluation:
    """Fetch an evaluation, retrying through a restart of the server."""
    deadline = time.monotonic() + _RECONNECT_SECONDS
    while True:
        try:
            return Evaluation.model_validate(client.call("GET", "evaluations", id_))
        except SabarError as error:
            passing = error.failure.code in ("unreachable", "unavailable")
            if not passing or time.monotonic() > deadline:
                raise
        time.sleep(2)


def _write(file: Path, content: bytes) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    except OSError as error:
        raise SabarError("invalid_request", f"Cannot write {file}: {error.strerror}") from None
