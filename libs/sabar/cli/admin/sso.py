"""`sabar sso`: single sign-on, its mapping of groups, and whether passwords work."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.lists import format_time, refuse_early_options, show_items
from sabar.cli.common.output import AsJson, one_line, show, show_error, show_json, show_table
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError

app = typer.Typer(rich_markup_mode=None)

_ROUTE = "platform", "sso"


class Switch(StrEnum):
    ON = "on"
    OFF = "off"


def _text(help_: str) -> Json:
    return typer.Option(help=help_, show_default=False)


@app.callback(invoke_without_command=True)
def show_sso(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the settings and the latest trial. To begin: set, map, try, on."""
    if context.invoked_subcommand:
        refuse_early_options(context)
        return
    view = Client.configured().call("GET", *_ROUTE)
    if as_json:
        show_json(view)
    else:
        _show(view)


@app.command("set")
def set_provider(
    issuer: Annotated[
        str | None, _text("The provider's issuer. A new one drops the secret.")
    ] = None,
    client_id: Annotated[str | None, _text("Sabar's id at the provider.")] = None,
    secret: Annotated[
        bool, typer.Option("--secret", help="Ask for the secret, or read stdin.")
    ] = False,
    secret_file: Annotated[str | None, _text("A file in the server's SABAR_SECRETS_DIR.")] = None,
    label: Annotated[str | None, _text("The provider's name, on the sign-in button.")] = None,
    scopes: Annotated[str | None, _text("With spaces between them.")] = None,
    groups_claim: Annotated[str | None, _text("A name, or a path with dots.")] = None,
    trusted_domains: Annotated[str | None, _text("With spaces between them.")] = None,
    authorize_params: Annotated[
        str | None, _text("As in 'access_type=offline prompt=consent'.")
    ] = None,
    client_auth: Annotated[str | None, _text("basic or body.")] = None,
    recheck_every: Annotated[str | None, _text("A duration, such as 10m.")] = None,
    lifetime: Annotated[str | None, _text("A duration, such as 1h.")] = None,
    private: Annotated[bool | None, _text("Allow a private address.")] = None,
    http: Annotated[bool | None, _text("Allow plain HTTP.")] = None,
) -> None:
    """Set the settings that are given, and keep the others."""
    client = Client.configured()
    view = client.call("GET", *_ROUTE)
    stored = view["settings"] or {}
    pairs = (each.partition("=")[::2] for each in (authorize_params or "").split())
    given = {
        "issuer": issuer,
        "client_id": client_id,
        "label": label,
        "scopes": None if scopes is None else scopes.split(),
        "groups_claim": groups_claim,
        "trusted_domains": None if trusted_domains is None else trusted_domains.split(),
        "authorize_params": None if authorize_params is None else dict(pairs),
        "client_auth": client_auth,
        "recheck_every": recheck_every,
        "lifetime": lifetime,
    }
    changes: Json = {k: None if v == "" else v for k, v in given.items() if v is not None}
    # An allowance was given for one address, as a secret was.
    allowed = stored.get("allowance", {}) if issuer in (None, stored.get("issuer")) else {}
    asked = {"private": private, "http": http}
    changes["allowance"] = allowed | {k: v for k, v in asked.items() if v is not None}
    if secret or secret_file:
        changes["client_secret"] = {"file": secret_file} if secret_file else _read_secret()
    saved = _save(client, view, changes)
    if view["has_secret"] and not saved["has_secret"] and not secret:
        show_error("warning: the secret was dropped with the old issuer. Give it with --secret")
    _show(saved)


@app.command("map")
def map_group(
    group: str,
    org: str,
    role: Annotated[str, typer.Argument(help="viewer, approver, editor or owner.")],
) -> None:
    """Give a group a role in an organisation."""
    client, view = _set_up()
    mapping = {"group": group, "org": org, "role": role.lower()}
    _save(client, view, {"mappings": [*_mappings_but(view, group, org), mapping]})
    show(f"{group} gives {mapping['role']} in {org}")


@app.command()
def unmap(group: str, org: str) -> None:
    """Take a group's role in an organisation away, at once."""
    client, view = _set_up()
    kept = _mappings_but(view, group, org)
    if kept == view["settings"]["mappings"]:
        raise SabarError("not_found", f"{group} gives no role in {org}")
    _save(client, view, {"mappings": kept})
    show(f"{group} gives no role in {org}")


@app.command("try")
def try_sign_in() -> None:
    """Check the provider and the secret, and print the address of a trial sign-in."""
    url = Client.configured().call("POST", *_ROUTE, "trial")["url"]
    show_error("The provider answers. Sign in at this address, then run `sabar sso`:")
    show(url)


@app.command()
def on() -> None:
    """Offer single sign-on on the sign-in page."""
    _save(*_set_up(), {"enabled": True})
    show("Single sign-on is on")


@app.command()
def off() -> None:
    """Stop single sign-on. Its sessions end, and mapped roles are suspended."""
    _save(*_set_up(), {"enabled": False})
    show("Single sign-on is off")


@app.command()
def passwords(switch: Switch) -> None:
    """Turn passwords off, or on again. That works while the provider is down."""
    Client.configured().call("PUT", *_ROUTE, "passwords", json={"enabled": switch is Switch.ON})
    show(f"Passwords are {switch}")


@app.command()
def identities(as_json: AsJson = False) -> None:
    """List the linked accounts, with what the provider last said of each."""
    show_items(
        Client.configured().items(*_ROUTE, "identities"),
        as_json,
        ("EMAIL", "STATE", "LAST CONFIRMED", "GROUPS", "PROBLEM"),
        lambda it: (
            it["email"],
            "confirmed" if it["confirmed"] else "lapsed",
            format_time(it["confirmed_at"]),
            one_line(", ".join(it["groups"]), 60),
            it["problem"],
        ),
    )


@app.command()
def remove(yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False) -> None:
    """Delete the settings, every identity and every mapped role. The accounts stay."""
    if not yes:
        typer.confirm(
            "Everyone loses the roles that their groups give. Go on?", abort=True, err=True
        )
    Client.configured().call("DELETE", *_ROUTE)
    show("Removed single sign-on. An account without a password needs `sabar users reset`")


def _read_secret() -> str | None:
    """An empty answer removes the secret."""
    if sys.stdin.isatty():
        typed: str = typer.prompt("Client secret", "", hide_input=True, show_default=False)
        return typed or None
    return sys.stdin.read().strip() or None


def _set_up() -> tuple[Client, Json]:
    client = Client.configured()
    view = client.call("GET", *_ROUTE)
    if view["settings"] is None:
        raise SabarError("not_found", "Single sign-on is not set up. Begin with `sabar sso set`")
    return client, view


def _save(client: Client, view: Json, changes: Json) -> Json:
    body = (view["settings"] or {}) | changes | {"revision": view["revision"]}
    return client.call("PUT", *_ROUTE, json=body)


def _mappings_but(view: Json, group: str, org: str) -> list[Json]:
    return [it for it in view["settings"]["mappings"] if (it["group"], it["org"]) != (group, org)]


def _show(view: Json) -> None:
    if (settings := view["settings"]) is None:
        show(f"Single sign-on is not set up. Its redirect address is {view['redirect_url']}")
        return
    rows = {
        "single sign-on": "on" if settings["enabled"] else "off",
        "passwords": "on" if view["passwords"] else "off",
        "redirect address": view["redirect_url"],
        "issuer": settings["issuer"],
        "client": settings["client_id"],
        "secret": view["secret_file"] or ("set" if view["has_secret"] else None),
        "allowed": ", ".join(name for name, is_on in settings["allowance"].items() if is_on)
        or None,
        "scopes": " ".join(settings["scopes"]),
        "groups claim": settings["groups_claim"],
        "trusted domains": " ".join(settings["trusted_domains"]) or None,
        "recheck every": f"{settings['recheck_every']:.0f} s",
        "lifetime": f"{settings['lifetime']:.0f} s",
    }
    show_table(("SETTING", "VALUE"), rows.items())
    if mappings := settings["mappings"]:
        show()
        show_table(
            ("GROUP", "ORGANISATION", "ROLE"),
            [(it["group"], it["org"], it["role"]) for it in mappings],
        )
    if view["trial"]:
        _show_trial(view["trial"])


def _show_trial(trial: Json) -> None:
    show(f"\nTried at {format_time(trial['at'])}: {trial['error'] or 'the provider answered'}")
    if profile := trial["profile"]:
        roles = ", ".join(f"{it['role']} in {it['org']}" for it in trial["roles"])
        show(f"  address: {profile['email'] or '-'}")
        show(f"  groups: {', '.join(profile['groups']) or '-'}")
        show(f"  roles: {roles or '-'}")
    for warning in trial["warnings"]:
        show(f"  warning: {warning}")
