"""`sabar validate`, `sabar apply` and `sabar delete`."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sabar.blocks.catalog import installed_blocks
from sabar.cli.common.deletion_warning import Yes, delete_after_warning
from sabar.cli.common.output import AsJson, show, show_error, show_json
from sabar.contracts.base import Json
from sabar.contracts.failures import Finding, SabarError
from sabar.engine import validation
from sabar.engine.definition import source
from sabar.runtime.hosting.settings import load_settings

if TYPE_CHECKING:
    from sabar.cli.common.client import Client

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="YAML or JSON workflows.")]


def validate(files: Files, as_json: AsJson = False) -> None:
    """Check workflow files, without a server."""
    _report([_validate_file(file)[0] for file in files], as_json)


def apply(files: Files, as_json: AsJson = False) -> None:
    """Save and publish workflow files."""
    from sabar.cli.common.client import Client  # Slow to import, and `validate` does without.

    client = Client.configured()
    results = []
    for file in files:
        result, text = _validate_file(file)
        if not result["errors"]:
            try:
                result |= publish(client, result["name"], text)
                result["forms"] = _form_paths(client, result)
            except SabarError as error:
                # Not raised, which would hide that the files before this one are published.
                result["errors"] = _findings_json(source.findings_of(error))
        results.append(result)
    for result in results[:-1]:
        if "version" in result and result["warnings"]:
            result["warnings"] = _remaining_warnings(client, result)
    _report(results, as_json, client.url)


def delete(workflow: Annotated[str, typer.Argument(metavar="WORKFLOW")], yes: Yes = False) -> None:
    """Delete a workflow with its documents and memories, and stop its runs. Ended runs stay."""
    from sabar.cli.common.client import Client

    delete_after_warning(Client.configured(), "workflows", workflow, yes=yes)
    show(f"Deleted {workflow}")


def _form_paths(client: "Client", published: dict[str, Json]) -> list[str]:
    # The workflow is published by now, so a failure here must not be reported as its error.
    with suppress(SabarError):
        if published["urls"]:
            found = client.call("GET", "workflows", published["name"], "endpoints")["items"]
            return [each["path"] for each in found if each["kind"] == "form"]
    return []


def _remaining_warnings(client: "Client", published: dict[str, Json]) -> list[Json]:
    """Fetch the warnings that still hold: a later file may have brought a called workflow."""
    warnings: list[Json] = published["warnings"]
    with suppress(SabarError):
        now = client.call("GET", "workflows", published["name"], params={"check": True})
        # Some of the other warnings are given only by the publishing itself.
        warnings = [each for each in warnings if not _is_about_a_call(each)]
        warnings += filter(_is_about_a_call, now["warnings"])
    return warnings


def _is_about_a_call(warning: dict[str, Json]) -> bool:
    return warning["setting"] in ("workflow", "block.workflow", "nodes")


def publish(client: "Client", name: str, text: str) -> dict[str, Json]:
    headers = {"Content-Type": "application/yaml"}
    client.call("PUT", "workflows", name, content=text.encode(), headers=headers)
    published: dict[str, Json] = client.call("POST", "workflows", name, "publish")
    return published


def read_valid_workflow(file: Path) -> tuple[str, str]:
    """Read a workflow's name and text, and exit if it has an error."""
    result, text = _validate_file(file)
    _show_findings(result)
    if result["errors"]:
        raise typer.Exit(1)
    return result["name"], text


def _validate_file(file: Path) -> tuple[dict[str, Json], str]:
    limits = load_settings()
    result: dict[str, Json] = {"file": str(file), "name": None, "errors": [], "warnings": []}
    try:
        with file.open("rb") as stream:
            text = source.decode(stream.read(limits.max_workflow_bytes + 1), limits)
        report = validation.validate(source.read(text, limits), installed_blocks(), limits)
    except OSError as error:
        return result | {
            "errors": _findings_json([Finding(message=error.strerror or str(error))])
        }, ""
    except SabarError as error:
        return result | {"errors": _findings_json(source.findings_of(error))}, ""
    result["name"] = report.plan.workflow.name if report.plan else None
    return result | {
        "errors": _findings_json(report.errors),
        "warnings": _findings_json(report.warnings),
    }, text


def _findings_json(findings: Sequence[Finding]) -> list[Json]:
    return [finding.model_dump() for finding in sorted(findings, key=lambda each: each.line or 0)]


def _report(results: list[dict[str, Json]], as_json: bool, server: str = "") -> None:
    if as_json:
        show_json({"items": results})
    else:
        for result in results:
            _show(result, server)
    if any(result["errors"] for result in results):
        raise typer.Exit(1)


def _show_findings(result: dict[str, Json]) -> None:
    for kind in ("error", "warning"):
        for finding in result[f"{kind}s"]:
            show_error(f"{result['file']}: {kind}: {Finding(**finding)}")


def _show(result: dict[str, Json], server: str) -> None:
    _show_findings(result)
    if "version" in result:
        show(f"{result['name']}: version {result['version']} is published")
        if result.get("paused"):
            show(f"  It is still paused: sabar resume {result['name']}")
        _show_triggers(result, server)
    elif not result["errors"]:
        show(f"{result['file']}: '{result['name']}' is valid")


def _show_triggers(result: dict[str, Json], server: str) -> None:
    base = result["trigger_url"]
    for path in result["urls"]:
        label = "Form:" if path in result["forms"] else "POST"
        if base is None:
            show(f"  {label} {path} on the trigger service (SABAR_TRIGGER_URL tells the API where)")
        else:
            show(f"  {label} {base or server}{path}")
    for node, at in result["schedules"].items():
        show(f"  '{node}' next fires at {datetime.fromisoformat(at):%Y-%m-%d %H:%M:%S} UTC")
    for node in result.get("polls", ()):
        show(f"  '{node}' polls; `sabar schedules` shows how it is doing")
