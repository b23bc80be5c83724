"""`sabar channels`."""

from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.output import AsJson, show, show_error, show_json
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError

app = typer.Typer(no_args_is_help=True, help="Set up a workflow's channels, such as Slack.")

Workflow = Annotated[str, typer.Argument(metavar="WORKFLOW")]
Node = Annotated[str | None, typer.Argument(metavar="[NODE]", help="Only this trigger.")]

_PUBLISHED = {
    "yes": "The trigger is published",
    "changed": "The published trigger has another connection or path",
    "no": "The trigger is not published",
}


@app.command()
def guide(workflow: Workflow, node: Node = None, as_json: AsJson = False) -> None:
    """Show what to do at each channel's service, with the address to give it."""
    channels = _channels(Client.configured(), workflow, node)
    if as_json:
        show_json({"items": channels})
        return
    for each in channels:
        _show_heading(each)
        for number, step in enumerate(each["steps"], 1):
            show(f"  {number}. {step}")
        for line in (each["snippet"] or "").splitlines():
            show(f"    {line}")


@app.command("test")
def check(workflow: Workflow, node: Node = None) -> None:
    """Test each channel's connection, and say if it is published and when a message last came."""
    client, failed = Client.configured(), False
    for each in _channels(client, workflow, node):
        _show_heading(each)
        try:
            if not (name := each["connection"]):
                raise SabarError("not_found", "The trigger names no connection that exists")
            _show_report(client.call("POST", "connections", name, "test", params={"details": True}))
        except SabarError as error:
            show_error(f"  error ({error.failure.code}): {error}")
            failed = True
        if missing := each.get("error"):
            show_error(f"  error ({missing['code']}): {missing['message']}")
            failed = True
        if failure := each["poll"] and each["poll"]["error"]:
            show_error(f"  The last poll failed ({failure['code']}): {failure['message']}")
        # Anyone can send such a request, so it does not fail the test.
        if refused := each.get("refused"):
            why = refused["failure"]["message"]
            show_error(f"  warning: A request was refused at {refused['at'][:19]} UTC: {why}")
        failed |= bool(failure) or each["published"] != "yes"
        show(f"  {_PUBLISHED[each['published']]}")
        at = each["last_message_at"]
        show(f"  The last message came at {at[:19]} UTC" if at else "  No message has come")
    if failed:
        raise typer.Exit(1)


@app.command()
def register(workflow: Workflow, node: Node = None) -> None:
    """Have the service call the published trigger's address or, if the trigger polls, none."""
    client = Client.configured()
    channels = _channels(client, workflow, node)
    # If no service takes it, the server says so.
    for each in [each for each in channels if each["can_register"]] or channels:
        asked = {"node": each["node"]}
        done = client.call("POST", "workflows", workflow, "channels", "register", json=asked)
        show(f"{each['node']} ({each['service']}): {done['url'] or 'polls'}")
        _show_report(done)


def _channels(client: Client, workflow: str, node: str | None) -> list[Json]:
    listed = client.call("GET", "workflows", workflow, "channels")["items"]
    if found := [each for each in listed if node in (None, each["node"])]:
        return found
    named = f" '{node}'" if node else ""
    raise SabarError("not_found", f"The workflow '{workflow}' has no channel's trigger{named}")


def _show_heading(channel: Json) -> None:
    address = f": {channel['url']}" if channel["url"] else ""
    show(f"{channel['node']} ({channel['service']}){address}")
    for warning in channel["warnings"]:
        show_error(f"  warning: {warning}")


def _show_report(report: Json) -> None:
    for line in report.get("checked", ()):
        show(f"  {line}")
    for line in report.get("unchecked", ()):
        show_error(f"  warning: {line}")
