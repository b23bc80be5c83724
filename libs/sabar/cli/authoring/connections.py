"""`sabar connections`."""

import math
from contextlib import suppress
from textwrap import shorten
from typing import Annotated

import typer

from sabar.cli.authoring import consent, operations
from sabar.cli.authoring.connection_options import KindOptionsCommand, given_fields
from sabar.cli.authoring.nested_fields import errors_by_option, option_name
from sabar.cli.authoring.outages import outage_line
from sabar.cli.common.client import Client
from sabar.cli.common.deletion_warning import Yes, delete_after_warning
from sabar.cli.common.output import AsJson, show, show_error, show_json, show_table
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.models import CAPABILITIES

app = typer.Typer(rich_markup_mode=None)
app.add_typer(consent.app)
app.add_typer(operations.app)

_LIMITS = {"max_concurrency": "at once", "requests_per_minute": "a minute"}
_NEEDS = {"not_connected": "not connected", "reconnect_needed": "needs reconnecting"}

Dollars = Annotated[float | None, typer.Option(help="US dollars for a million tokens.")]


@app.callback(invoke_without_command=True)
def connections(context: typer.Context, as_json: AsJson = False) -> None:
    """List connections; or add, change, allow, test or remove one."""
    if context.invoked_subcommand:
        return
    items = list(Client.configured().items("connections"))
    if as_json:
        show_json({"items": items, "next": None})
    else:
        _table(items)


@app.command()
def kinds(as_json: AsJson = False) -> None:
    """List the kinds of connection that the server has, with their options."""
    items = Client.configured().listing("connection-kinds")
    if as_json:
        show_json({"items": items})
        return
    rows = ((each["provider"], each["title"], _usage(each["schema"])) for each in items)
    show_table(("PROVIDER", "TITLE", "OPTIONS"), rows)


@app.command()
def presets(as_json: AsJson = False) -> None:
    """List the ready-made settings of well-known APIs, for `add --preset`."""
    items = Client.configured().listing("connection-presets")
    if as_json:
        show_json({"items": items})
        return
    rows = ((each["name"], each["title"], each["docs_url"]) for each in items)
    show_table(("PRESET", "TITLE", "DOCUMENTATION"), rows)


@app.command(cls=KindOptionsCommand)
def add(
    context: typer.Context,
    name: str,
    provider: Annotated[str | None, typer.Option()] = None,
    preset: Annotated[
        str | None, typer.Option(help="Start from one of `sabar connections presets`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add a connection. Its secrets are stored encrypted and never shown again."""
    client = Client.configured()
    start = _preset(client, preset) if preset else {"provider": None, "fields": {}}
    if not (provider := provider or start["provider"]):
        context.fail("Missing option '--provider' or '--preset'.")
    if preset:
        show_error(f"{start['help']} {start['docs_url']}")
    body = start["fields"] | given_fields(context, provider.lower(), start["fields"])
    body |= {"name": name, "provider": provider.lower()}
    with errors_by_option():
        _show(client.call("POST", "connections", json=body), as_json)


@app.command(cls=KindOptionsCommand)
def change(
    context: typer.Context,
    name: str,
    unset: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Clear a field or a secret.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Change a connection. A new address drops its secrets and its allowance."""
    client = Client.configured()
    before = client.call("GET", "connections", name)
    body = given_fields(context, before["provider"], before, unset or ())
    had_grants = consent.has_personal_grants(client, before)
    with errors_by_option():
        after = client.call("PATCH", "connections", name, json=body)
    _show(after, as_json)
    dropped = set(before.get("secrets", ())) - set(after.get("secrets", ())) - body.keys()
    if before["allowance"] != after["allowance"]:
        dropped.add("allowance")
    if dropped:
        show_error(f"{name}: warning: the new address dropped: {', '.join(sorted(dropped))}")
    if before.get("vouches_for_people") and not after.get("vouches_for_people"):
        show_error(f"{name}: warning: it vouches for nobody until an owner confirms it")
    if _is_signed_in(before) and not _is_signed_in(after):
        show_error(f"{name}: warning: this change ended its sign-in")
    if had_grants and not consent.has_personal_grants(client, after):
        show_error(f"{name}: warning: this change ended every person's grant")


@app.command()
def allow(
    name: str,
    private: Annotated[bool, typer.Option("--private", help="A private address.")] = False,
    http: Annotated[bool, typer.Option("--http", help="Plain HTTP.")] = False,
    org: Annotated[str, typer.Option(help="Another organisation's connection.")] = "",
    as_json: AsJson = False,
) -> None:
    """Set a connection's whole allowance, as a platform administrator. No flag revokes it."""
    options = {"json": {"private": private, "http": http}, "params": {"org": org}}
    had: dict[str, bool] = {}
    with suppress(SabarError):  # An administrator may allow a connection that they cannot read.
        had = Client.configured(org).call("GET", "connections", name)["allowance"]
    after = Client.configured().call("PUT", "connections", name, "allowance", **options)
    _show(after, as_json)
    for right, was_given in had.items():
        if was_given and not after["allowance"][right]:
            show_error(f"{name}: warning: --{right} was not given, so it is no longer allowed")


@app.command()
def confirm(name: str, as_json: AsJson = False) -> None:
    """As an owner, let a bot or a site that an editor connected vouch for people.

    Whoever knows its secrets can then speak as any of them, and approve as a member.
    """
    _show(Client.configured().call("POST", "connections", name, "confirm"), as_json)


@app.command()
def remove(name: str, yes: Yes = False) -> None:
    """Delete a connection and its secrets, after naming the workflows that use it."""
    delete_after_warning(Client.configured(), "connections", name, yes=yes)
    show(f"Removed {name}")


@app.command("test")
def check(name: str, as_json: AsJson = False) -> None:
    """Try a connection's address and secret, with no cost, write or mail."""
    options = {"params": {"details": "true"}}
    result = Client.configured().call("POST", "connections", name, "test", **options)
    if as_json:
        show_json(result)
        return
    for line in result.get("checked", ()):
        show(line)
    if "host_key" in result:
        show(f"Host key: {result['host_key']}")
    if "tools" in result:
        show(f"Tools: {', '.join(result['tools']) or 'none'}")
    for line in result.get("unchecked", ()):
        show(line)


@app.command()
def tools(name: str, as_json: AsJson = False) -> None:
    """List an MCP server's tools, with their parameters."""
    page = Client.configured().call("GET", "connections", name, "tools")
    if as_json:
        show_json(page)
        return
    rows = (
        (
            each["name"],
            ", ".join(each["parameters"].get("properties") or ()) or None,
            shorten(each["description"], 80, placeholder="…"),
        )
        for each in page["items"]
    )
    show_table(("TOOL", "PARAMETERS", "DESCRIPTION"), rows)


@app.command()
def models(name: str, as_json: AsJson = False) -> None:
    """List a provider's models, with their capabilities and prices."""
    items = list(Client.configured().items("connections", name, "models", limit=500))
    if as_json:
        show_json({"items": items, "next": None})
        return
    rows = (
        (each["id"], *(each["capabilities"][name] for name in CAPABILITIES), _rates(each["price"]))
        for each in items
    )
    show_table(("MODEL", "TOOLS", "JSON SCHEMA", "IMAGES", "PRICE PER MILLION TOKENS"), rows)


@app.command()
def price(
    name: str,
    model: str,
    input: Dollars = None,
    output: Dollars = None,
    cached_input: Annotated[
        float | None,
        typer.Option(help="The same, for input read from the cache. By default, as --input."),
    ] = None,
    audio_minute: Annotated[
        float | None, typer.Option(min=0, help="US dollars for a minute of transcribed speech.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Go back to the catalogue's.")] = False,
    as_json: AsJson = False,
) -> None:
    """Set what a model costs on a connection."""
    rates = {"input": input, "output": output, "cached_input": cached_input}
    given = {kind: rate for kind, rate in rates.items() if rate is not None}
    if audio_minute is not None:
        given = {"input": 0, "output": 0, "audio_minute": audio_minute} | given
    if given if remove else not {"input", "output"} <= given.keys():
        raise SabarError("invalid_request", "Give both --input and --output, or only --remove")
    if not all(map(math.isfinite, given.values())):
        raise SabarError("invalid_request", "A price is a number of dollars")
    route = "connections", name, "prices", model
    if remove:
        Client.configured().call("DELETE", *route)
        show(f"Removed the price of {model}")
    elif as_json:
        show_json(Client.configured().call("PUT", *route, json=given))
    else:
        show(f"{model}: {_rates(Client.configured().call('PUT', *route, json=given)['price'])}")
        if input and cached_input is None:
            show("Input read from the cache counts at the full price. --cached-input sets its own.")


def _is_signed_in(connection: Json) -> bool:
    return bool(connection.get("oauth") and connection["oauth"]["state"] == "connected")


def _preset(client: Client, name: str) -> Json:
    known = {each["name"]: each for each in client.listing("connection-presets")}
    if name.lower() not in known:
        raise SabarError("not_found", f"No preset '{name}'. There are: {', '.join(known)}")
    return known[name.lower()]


def _rates(price: Json) -> str:
    if price is None:
        return "unknown"
    if "audio_minute" in price:
        return f"${price['audio_minute']:g} a minute"
    kinds = {"input": "in", "cached_input": "cached", "output": "out"}
    return ", ".join(f"${price[k]:g} {word}" for k, word in kinds.items() if price[k] is not None)


def _usage(schema: Json) -> str:
    """A kind's options, with those that may be left out in brackets."""
    required = schema.get("required", ())
    return " ".join(
        option_name(field) if field in required else f"[{option_name(field)}]"
        for field in schema["properties"]
    )


def _secrets(connection: Json) -> str | None:
    """Say which secrets are set: by name, unless there is only the usual one."""
    names = connection.get("secrets") or ["secret"]
    if not connection["has_secret"]:
        return None
    if files := connection.get("secret_files"):
        return ", ".join(f"{name} in {files[name]}" if name in files else name for name in names)
    return "set" if names == ["secret"] else ", ".join(names)


def _show(connection: Json, as_json: bool) -> None:
    if as_json:
        show_json(connection)
    else:
        _table([connection])


def _table(items: list[Json]) -> None:
    rows = (
        (
            each["name"],
            each["provider"],
            each.get("address") or each["base_url"],
            _secrets(each),
            ", ".join(right for right, given in each["allowance"].items() if given) or None,
            ", ".join(f"{each[k]} {unit}" for k, unit in _LIMITS.items() if each.get(k)) or None,
        )
        for each in items
    )
    show_table(("NAME", "PROVIDER", "ADDRESS", "SECRET", "ALLOWANCE", "LIMITS"), rows)
    for each in items:
        for warning in each.get("warnings", ()):
            show_error(f"{each['name']}: warning: {warning}")
        if outage := each.get("outage"):
            show_error(f"{each['name']}: {outage_line(outage)}")
        if (oauth := each.get("oauth")) and (need := _NEEDS.get(oauth["state"])):
            command = f"sabar connections authorize {each['name']}"
            remedy = command if oauth["grant"] == "authorization_code" else oauth["reason"]
            show_error(f"{each['name']}: {need}: {remedy}")
