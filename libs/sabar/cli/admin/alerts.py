"""`sabar alerts`."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.lists import format_time, refuse_early_options, show_items
from sabar.cli.common.output import AsJson, show, show_error, show_json, show_table
from sabar.contracts.alerts import CONDITIONS
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError

app = typer.Typer(rich_markup_mode=None)

_CONDITION_HELP = (
    f"One of {', '.join(CONDITIONS)}, with its settings after a colon, as in "
    "silence:after=2h,of=runs. Repeat it for more. By default, all but silence and spend."
)
_TO_HELP = "CONNECTION:ADDRESS for a mail or a chat, or CONNECTION for a webhook. May be repeated."
_NUMBERS = {"threshold": float, "cost": float, "least_runs": int, "size": int, "tokens": int}


@app.callback(invoke_without_command=True)
def alerts(context: typer.Context, as_json: AsJson = False) -> None:
    """List the alert rules; or set, test or remove one, or list the incidents."""
    if context.invoked_subcommand:
        refuse_early_options(context)
        return
    rules = Client.configured().listing("alerts")
    show_items(rules, as_json, ("NAME", "WORKFLOW", "ON", "TO", "STATE"), _rule_row)
    for each in () if as_json else rules:
        _warn(each)


@app.command("set")
def set_rule(
    name: str,
    to: Annotated[list[str] | None, typer.Option(help=_TO_HELP)] = None,
    on: Annotated[list[str] | None, typer.Option(help=_CONDITION_HELP)] = None,
    workflow: Annotated[str | None, typer.Option(help="By default, all of them.")] = None,
    language: Annotated[str, typer.Option(help="en or fr.")] = "en",
    over_after: Annotated[str, typer.Option(help="How long all must be well.")] = "5m",
    notify_over: Annotated[bool, typer.Option(help="Say when an incident is over.")] = True,
    as_json: AsJson = False,
) -> None:
    """Add a rule, or replace the whole of one."""
    recipients: dict[str, list[str]] = {}
    for connection, _, address in (each.partition(":") for each in to or ()):
        recipients.setdefault(connection, []).extend([address] if address else [])
    rule = {
        "workflow": workflow,
        "notify": [{"connection": key, "to": each} for key, each in recipients.items()],
        "language": language.lower(),
        "over_after": over_after,
        "notify_over": notify_over,
    }
    view = Client.configured().call("PUT", "alerts", name, json=rule | _conditions(on or []))
    _show_rule(view, as_json)


@app.command("show")
def show_rule(name: str, as_json: AsJson = False) -> None:
    """Show a rule with its settings."""
    _show_rule(Client.configured().call("GET", "alerts", name), as_json)


@app.command()
def disable(name: str) -> None:
    """Stop checking a rule, and keep it."""
    _enable(name, enabled=False)


@app.command()
def enable(name: str) -> None:
    """Check a rule again."""
    _enable(name, enabled=True)


@app.command()
def remove(name: str) -> None:
    """Remove a rule. Its past incidents stay."""
    Client.configured().call("DELETE", "alerts", name)
    show(f"Removed the alert rule {name}")


@app.command("test")
def send_test(name: str, as_json: AsJson = False) -> None:
    """Send a test to each destination. Exits with 1 unless all of them took it."""
    result = Client.configured().call("POST", "alerts", name, "test")
    notices = result["notices"]
    if as_json:
        show_json(result)
    else:
        rows = ((_target(each), each["status"], each["error"]) for each in notices)
        show_table(("TO", "STATUS", "ERROR"), rows)
    if any(each["status"] != "sent" for each in notices):
        raise typer.Exit(1)


@app.command()
def incidents(
    only_open: Annotated[bool, typer.Option("--open", help="Only those that go on.")] = False,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    as_json: AsJson = False,
) -> None:
    """List the incidents, the newest first."""
    listed = Client.configured().items("incidents", **({"status": "open"} if only_open else {}))
    found = list(islice(listed, limit))
    if as_json:
        show_json({"items": found, "next": None})
    else:
        show("\n\n".join("\n".join(_incident_lines(each)) for each in found) or "No incidents")


def _conditions(written: list[str]) -> dict[str, Json]:
    conditions: dict[str, Json] = {}
    for name, _, settings in (each.partition(":") for each in written):
        if (name := name.strip().replace("-", "_")) not in CONDITIONS:
            choices = ", ".join(CONDITIONS)
            raise SabarError("invalid_request", f"--on takes one of {choices}, and not '{name}'")
        pairs = map(_setting, filter(None, settings.split(",")))
        conditions.setdefault(name, {}).update(pairs)
    return conditions


def _setting(pair: str) -> tuple[str, Json]:
    key, _, value = (each.strip() for each in pair.partition("="))
    key = key.replace("-", "_")
    try:
        if key == "threshold" and value.endswith("%"):
            return key, float(value[:-1]) / 100
        if not value or value in ("nan", "inf"):
            raise ValueError
        return key, None if value == "none" else _NUMBERS.get(key, str)(value)
    except ValueError:
        message = f"Write a setting as in after=2h or size=100, and not '{pair}'"
        raise SabarError("invalid_request", message) from None


def _enable(name: str, *, enabled: bool) -> None:
    client = Client.configured()
    view = client.call("GET", "alerts", name)
    rule, same = view["rule"] | {"enabled": enabled}, {"revision": view["revision"]}
    _show_rule(client.call("PUT", "alerts", name, json=rule, params=same), as_json=False)


def _show_rule(view: Json, as_json: bool) -> None:
    if as_json:
        show_json(view)
        return
    name, workflow, _, to, state = _rule_row(view)
    rule = view["rule"]
    show(f"{name} ({state}): {workflow} -> {to or 'Sabar'}")
    for condition in filter(rule.get, CONDITIONS):
        given = {key: value for key, value in rule[condition].items() if value is not None}
        show(
            f"  {condition}:"
            + ",".join(f"{k}={str(v).removesuffix('.0')}" for k, v in given.items())
        )
    _warn(view)


def _rule_row(view: Json) -> tuple[str, str, str, str | None, str]:
    rule = view["rule"]
    targets = (each | {"to": to} for each in rule["notify"] for to in each["to"] or [None])
    return (
        view["name"],
        rule["workflow"] or "(all)",
        ",".join(filter(rule.get, CONDITIONS)),
        ",".join(map(_target, targets)) or None,
        "on" if rule["enabled"] else "off",
    )


def _target(target: Json) -> str:
    return ":".join(filter(None, (target["connection"], target["to"])))


def _warn(view: Json) -> None:
    failed = (f"{_target(each)}: {each['error']}" for each in view["undelivered"])
    for warning in (*failed, *view["warnings"]):
        show_error(f"warning: {view['name']}: {warning}")


def _incident_lines(incident: Json) -> Iterator[str]:
    times = filter(None, map(format_time, (incident["opened_at"], incident["ended_at"])))
    yield f"{incident['id']}  {incident['ending'] or 'open'}  {' - '.join(times)}"
    for each in incident["problems"]:
        yield f"  {each['rule']}: {each['title']}. {each['message']}"
    for each in incident["notices"]:
        state = ": ".join(filter(None, (each["status"], each["error"])))
        yield f"  {each['about']} -> {_target(each)}: {state}"
