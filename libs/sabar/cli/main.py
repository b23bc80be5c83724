"""The command line's entry point."""

import gc
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Annotated

import typer

from sabar.cli.common.output import show_error
from sabar.contracts.failures import SabarError

_COMMANDS = {
    "up": ("hosting.serve:up", "Run the whole platform on this machine."),
    "demo": ("hosting.demo:demo", "Start the platform with a model, and run an example."),
    "serve": ("hosting.serve:serve", "Run one service."),
    "validate": ("authoring.workflows:validate", "Check workflow files, without a server."),
    "apply": ("authoring.workflows:apply", "Save and publish workflow files."),
    "delete": ("authoring.workflows:delete", "Delete a workflow, and stop its runs."),
    "pause": ("authoring.pauses:pause", "Pause a workflow, or list the paused ones."),
    "resume": ("authoring.pauses:resume", "Resume a paused workflow."),
    "transform": ("authoring.transform:transform", "Have a model write an ai_transform's code."),
    "run": ("runs.commands:run", "Run a workflow and show its steps as they happen."),
    "chat": ("runs.chat:chat", "Talk to a workflow."),
    "bulk": ("runs.bulk:app", "Cancel or retry every run that a filter matches."),
    "runs": ("runs.forks:app", "List, show, cancel, retry, fork, compare or delete runs."),
    "schedules": (
        "runs.schedules:schedules",
        "List schedules and polls, and how they are doing.",
    ),
    "eval": ("evaluations.run:evaluate", "Run a workflow on a table's rows, and score it."),
    "evaluations": ("evaluations.manage:app", "List, show, compare or cancel evaluations."),
    "conversations": ("admin.retention:conversations", "List or erase conversations."),
    "retention": ("admin.retention:retention", "Show or set how long runs and files are kept."),
    "approvals": ("runs.approvals:app", "List or decide the requests that wait for a person."),
    "alerts": ("admin.alerts:app", "List, set, test or remove alert rules; list incidents."),
    "budgets": ("admin.budgets:app", "List, set or remove budgets in tokens and money."),
    "files": ("runs.files:app", "Upload or download a file."),
    "documents": ("authoring.documents:app", "Add, list or remove a workflow's documents."),
    "tables": ("authoring.tables:app", "List, show, import, export or delete data tables."),
    "store": ("authoring.store:app", "List, set or delete stored values."),
    "connections": ("authoring.connections:app", "List, add, change, allow or remove connections."),
    "channels": ("authoring.channels:app", "Set up, test or register a workflow's channels."),
    "keys": ("admin.access:keys", "List, make or revoke API keys."),
    "members": ("admin.people:members", "List, invite or remove members, or change their roles."),
    "channel-accounts": (
        "admin.channel_accounts:app",
        "List, link or remove members' accounts in channels.",
    ),
    "users": ("admin.people:users", "Administer accounts: passwords and platform administrators."),
    "sso": ("admin.sso:app", "Set up single sign-on, map its groups, or turn passwords off."),
    "organisations": ("admin.access:organisations", "List or add organisations."),
    "whoami": ("admin.access:whoami", "Show the key in use, its organisation and its role."),
    "audit": ("admin.access:audit", "Read the audit log."),
    "encryption": ("admin.encryption:app", "Show or rotate the keys that encrypt secrets."),
    "backup": ("admin.backups:backup", "Save the whole database to a file."),
    "restore": ("admin.backups:restore", "Fill an empty installation from such a file."),
    "doctor": ("hosting.doctor:doctor", "Check this machine and the platform."),
}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"sabar {version('sabar')}")
        raise typer.Exit


def sabar(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Durable AI-agent workflows.

    Commands reach the platform at SABAR_URL with SABAR_API_KEY or, without them, the one that
    `sabar up` runs on this machine.
    """


def _app(words: Sequence[str]) -> typer.Typer:
    """Imports only the commands that `words` name: all of them take twice as long to start."""
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(sabar)
    for name, (target, summary) in _COMMANDS.items():
        # The shell's completion passes no words, and needs every command's options.
        command = resolve_name(f"sabar.cli.{target}") if name in words or not words else _unused
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, short_help=summary)
        else:
            app.command(name, short_help=summary)(command)
    return app


def _unused() -> None: ...


def main() -> None:
    # With the default thresholds, collecting takes a third of the time spent on imports.
    gc.set_threshold(50_000, 20, 100)
    try:
        _app(sys.argv[1:])()
    except SabarError as error:
        show_error(f"error ({error.failure.code}): {error}")
        sys.exit(1)
