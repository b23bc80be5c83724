"""`sabar channel-accounts`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import typer

from sabar.cli.common.client import Client, server_url
from sabar.cli.common.lists import Org, format_time, refuse_early_options, show_items
from sabar.cli.common.output import AsJson, show, show_error, show_json
from sabar.contracts.failures import SabarError

app = typer.Typer(rich_markup_mode=None)

As = Annotated[
    str,
    typer.Option(
        "--as", metavar="EMAIL", help="Sign in as this member, and use no key.", show_default=False
    ),
]


@app.callback(invoke_without_command=True)
def list_accounts(
    context: typer.Context, email: As = "", org: Org = "", as_json: AsJson = False
) -> None:
    """List the accounts in channels that are linked to members; or link or remove one."""
    if context.invoked_subcommand:
        refuse_early_options(context)
        return
    with _caller(email, org) as (client, route, _):
        show_items(
            client.items(*route, "channel-accounts"),
            as_json,
            ("MEMBER", "CHANNEL", "NAME", "ACCOUNT", "LINKED", "ID"),
            lambda each: (
                *map(each.get, ("member", "channel", "name", "user")),
                format_time(each["linked_at"]),
                each["id"],
            ),
        )


@app.command()
def code(
    email: As = "",
    member: Annotated[
        str,
        typer.Option(
            "--for", metavar="EMAIL", help="As a platform administrator: for this member."
        ),
    ] = "",
    org: Org = "",
    as_json: AsJson = False,
) -> None:
    """Print a one-time code. The account that sends it to a bot is linked to the member."""
    if bool(email) == bool(member):
        message = "Give --as with your own address or, as a platform administrator, --for"
        raise SabarError("invalid_request", message)
    with _caller(email, org) as (client, route, headers):
        issued = client.call("POST", *(route or ("members", member)), "link-code", headers=headers)
    if as_json:
        show_json(issued)
    else:
        show_error(f"Send this to the bot in private, before {format_time(issued['expires_at'])}:")
        show(issued["code"])


@app.command()
def remove(
    account: Annotated[str, typer.Argument(metavar="ID")], email: As = "", org: Org = ""
) -> None:
    """Remove a link."""
    with _caller(email, org) as (client, route, headers):
        client.call("DELETE", *route, "channel-accounts", account, headers=headers)
    show(f"Removed {account}")


@contextmanager
def _caller(email: str, org: str) -> Iterator[tuple[Client, tuple[str, ...], dict[str, str]]]:
    """Give a client, what its routes begin with, and its headers. A key is no member."""
    if not email:
        yield Client.configured(org), (), {}
        return
    password = (
        typer.prompt("Password", hide_input=True, err=True)
        if sys.stdin.isatty()
        else sys.stdin.readline().rstrip("\r\n")
    )
    client = Client(server_url(), "", org or os.getenv("SABAR_ORG", "").strip())
    session = client.call("POST", "auth", "sign-in", json={"email": email, "password": password})
    headers = {"X-CSRF-Token": session["csrf_token"]}
    try:
        yield client, ("auth",), headers
    finally:
        with suppress(SabarError):
            client.call("POST", "auth", "sign-out", headers=headers)
