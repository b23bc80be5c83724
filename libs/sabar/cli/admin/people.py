"""`sabar members` and `sabar users`."""

from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.lists import Org, format_actor, format_time, refuse_early_options, show_items
from sabar.cli.common.output import AsJson, show, show_error, show_json
from sabar.contracts.base import Json

members = typer.Typer(rich_markup_mode=None)
users = typer.Typer(rich_markup_mode=None)

_ROLES = "viewer, approver, editor or owner."


@members.callback(invoke_without_command=True)
def list_members(context: typer.Context, org: Org = "", as_json: AsJson = False) -> None:
    """List an organisation's members; or invite, change or remove one."""
    if context.invoked_subcommand:
        refuse_early_options(context)
        return
    show_items(
        Client.configured(org).items("members"),
        as_json,
        ("EMAIL", "NAME", "ROLE", "JOINED", "GIVEN BY"),
        lambda it: (it["email"], it["name"], it["role"], format_time(it["joined_at"]), _source(it)),
    )


def _source(member: Json) -> str:
    given, mapped = member.get("given_role"), member.get("mapped_role")
    if given and mapped:
        return f"hand ({given}), groups ({mapped})"
    if member.get("suspended"):
        return "groups (suspended)"
    return "groups" if mapped else "hand"


@members.command()
def invite(
    email: str,
    role: Annotated[str, typer.Option(help=_ROLES)] = "viewer",
    mail: Annotated[bool, typer.Option(help="Also mail the link.")] = True,
    connection: Annotated[str | None, typer.Option(help="The SMTP connection to use.")] = None,
    language: Annotated[str | None, typer.Option(help="The mail's: en or fr.")] = None,
    org: Org = "",
    as_json: AsJson = False,
) -> None:
    """Mail a one-time link, and print it."""
    client = Client.configured(org)
    # Only what was given, which a server of an earlier release would refuse.
    chosen = {"mail": None if mail else False, "connection": connection, "language": language}
    body = {"email": email, "role": role.lower()} | {
        k: v for k, v in chosen.items() if v is not None
    }
    issued = client.call("POST", "invitations", json=body)
    if mail and not as_json and "mail" in issued:
        show_error(_how_mailed(issued["mail"]))
    _show_link(client, issued, f"{email} can join {issued['org']} as {issued['role']}", as_json)


def _how_mailed(mail: Json) -> str:
    if mail["status"] == "sent":
        return f"Mailed through '{mail['connection']}'."
    outcome = "No mail was sent" if mail["status"] == "not_sent" else "The mail may not have gone"
    return f"{outcome}, so pass the link on. {mail['reason']}"


@members.command()
def invitations(org: Org = "", as_json: AsJson = False) -> None:
    """List the invitations that are still open."""
    show_items(
        Client.configured(org).items("invitations"),
        as_json,
        ("EMAIL", "ROLE", "EXPIRES", "INVITED BY"),
        lambda it: (
            it["email"],
            it["role"],
            format_time(it["expires_at"]),
            format_actor(it["created_by"]),
        ),
    )


@members.command()
def uninvite(email: str, org: Org = "") -> None:
    """Withdraw an invitation."""
    Client.configured(org).call("DELETE", "invitations", email)
    show(f"Withdrew the invitation of {email}")


@members.command("role")
def change_role(
    email: str,
    role: Annotated[str, typer.Argument(help=_ROLES)],
    org: Org = "",
    as_json: AsJson = False,
) -> None:
    """Change a member's role."""
    member = Client.configured(org).call("PATCH", "members", email, json={"role": role.lower()})
    if as_json:
        show_json(member)
    else:
        show(f"{member['email']} is now {member['role']} in {member['org']}")
        _warn_if_administrator(member)


@members.command()
def follow_groups(email: str, org: Org = "") -> None:
    """Drop the role that was given by hand, so that the member's groups alone decide."""
    member = Client.configured(org).call("DELETE", "members", email, "given-role")
    show(f"{member['email']} is {member['role']} in {member['org']}, by their groups")


@members.command("remove")
def remove_member(email: str, org: Org = "") -> None:
    """Remove a member. The keys that they made stay: `sabar keys` shows which."""
    client = Client.configured(org)
    named = [
        each for each in client.items("members") if email.lower() in (each["email"], each["id"])
    ]
    client.call("DELETE", "members", email)
    show(f"Removed {email}")
    for member in named:
        _warn_if_administrator(member)


def _warn_if_administrator(member: Json) -> None:
    if member.get("platform_admin"):
        show_error(
            f"warning: {member['email']} is a platform administrator, and keeps every right in "
            f"{member['org']}"
        )


@users.callback(invoke_without_command=True)
def list_users(context: typer.Context, as_json: AsJson = False) -> None:
    """List the accounts of every organisation, or change one, as a platform administrator."""
    if context.invoked_subcommand:
        refuse_early_options(context)
        return
    show_items(
        Client.configured().items("users"),
        as_json,
        ("ID", "EMAIL", "NAME", "ADMINISTRATOR"),
        lambda it: (it["id"], it["email"], it["name"], "yes" if it["platform_admin"] else None),
    )


@users.command()
def setup(as_json: AsJson = False) -> None:
    """Print a one-time link with which the first administrator sets a password."""
    client = Client.configured()
    issued = client.call("POST", "setup-link")
    _show_link(client, issued, "The first administrator can set a password", as_json)


@users.command()
def reset(email: str, as_json: AsJson = False) -> None:
    """Print a one-time link with which a user sets a new password."""
    client = Client.configured()
    issued = client.call("POST", "users", email, "reset-link")
    _show_link(client, issued, f"{issued['email']} can set a new password", as_json)


@users.command()
def recover(email: str, as_json: AsJson = False) -> None:
    """Print a one-time link that signs a platform administrator in, when single sign-on cannot."""
    client = Client.configured()
    issued = client.call("POST", "users", email, "recovery-link")
    _show_link(client, issued, f"{issued['email']} can sign in for an hour", as_json)


@users.command()
def unlink(email: str) -> None:
    """Unlink an account from its person at the provider of single sign-on."""
    Client.configured().call("DELETE", "users", email, "identity")
    show(f"Unlinked {email}. Whoever next signs in with that address, verified, gets the account")


@users.command()
def promote(email: str) -> None:
    """Make a user a platform administrator."""
    Client.configured().call("PATCH", "users", email, json={"platform_admin": True})
    show(f"{email} is a platform administrator")


@users.command()
def demote(email: str) -> None:
    """Leave a platform administrator with only their memberships."""
    Client.configured().call("PATCH", "users", email, json={"platform_admin": False})
    show(f"{email} is not a platform administrator")


@users.command("remove")
def remove_user(email: str) -> None:
    """Delete an account and all its memberships."""
    Client.configured().call("DELETE", "users", email)
    show(f"Removed {email}")


def _show_link(client: Client, issued: Json, offer: str, as_json: bool) -> None:
    if as_json:
        show_json(issued | {"link": client.link(issued)})
    else:
        show_error(f"{offer}, once, until {format_time(issued['expires_at'])}:")
        show(client.link(issued))
