"""`sabar connections`."""

import math
import os
import sys
from textwrap import shorten
from typing import Annotated, get_args

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.deletion_warning import Yes, delete_after_warning
from sabar.cli.common.output import AsJson, complain, show, show_json, show_table
from sabar.contracts.base import Json
from sabar.contracts.connections import Provider
from sabar.contracts.failures import SabarError
from sabar.contracts.models import CAPABILITIES

app = typer.Typer(rich_markup_mode=None)

_LIMITS = {"max_concurrency": "at once", "requests_per_minute": "a minute"}

BaseUrl = Annotated[str | None, typer.Option(help="The address that calls go to.")]
Secret = Annotated[
    str | None,
    typer.Option(help="The key or secret. '-' asks for it, keeping it out of the shell's history."),
]
SecretEnv = Annotated[str | None, typer.Option(help="A variable that holds the secret.")]
AuthHeader = Annotated[str | None, typer.Option(help="For http, mcp: the header for the secret.")]
Api = Annotated[str | None, typer.Option(help="For openai_compatible: `responses`.")]
Username = Annotated[
    str | None, typer.Option(help="The account. For http, mcp: Basic authentication.")
]
HostKey = Annotated[str | None, typer.Option(help="For ssh: the fingerprint to pin, SHA256:….")]
Sender = Annotated[str | None, typer.Option(help="For smtp: the From address.")]
Concurrency = Annotated[int | None, typer.Option(help="The most model calls at once; 0: no limit.")]
Rate = Annotated[int | None, typer.Option(help="The most model calls a minute; 0: no limit.")]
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
def add(
    name: str,
    provider: Annotated[str, typer.Option(help=", ".join(get_args(Provider)))],
    base_url: BaseUrl = None,
    secret: Secret = None,
    secret_env: SecretEnv = None,
    auth_header: AuthHeader = None,
    api: Api = None,
    username: Username = None,
    sender: Sender = None,
    host_key: HostKey = None,
    max_concurrency: Concurrency = None,
    requests_per_minute: Rate = None,
    as_json: AsJson = False,
) -> None:
    """Add a connection. Its secret is stored encrypted and never shown again."""
    body = _fields(base_url, _secret(secret, secret_env), auth_header, api, username, sender)
    body |= _limits(max_concurrency, requests_per_minute)
    body |= {"host_key": host_key} if host_key else {}
    body |= {"name": name, "provider": provider.lower()}
    _show(Client.configured().call("POST", "connections", json=body), as_json)


@app.command()
def change(
    name: str,
    base_url: BaseUrl = None,
    secret: Secret = None,
    secret_env: SecretEnv = None,
    auth_header: AuthHeader = None,
    api: Api = None,
    username: Username = None,
    sender: Sender = None,
    host_key: HostKey = None,
    max_concurrency: Concurrency = None,
    requests_per_minute: Rate = None,
    as_json: AsJson = False,
) -> None:
    """Change a connection. A new address drops its secret and its allowance."""
    body = _fields(base_url, _secret(secret, secret_env), auth_header, api, username, sender)
    body |= _limits(max_concurrency, requests_per_minute)
    body |= {"host_key": host_key} if host_key else {}
    _show(Client.configured().call("PATCH", "connections", name, json=body), as_json)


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
    _show(Client.configured().call("PUT", "connections", name, "allowance", **options), as_json)


@app.command()
def remove(name: str, yes: Yes = False) -> None:
    """Delete a connection and its secret, after naming the workflows that use it."""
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
    cached_input: Dollars = None,
    remove: Annotated[bool, typer.Option("--remove", help="Go back to the catalogue's.")] = False,
    as_json: AsJson = False,
) -> None:
    """Set what a model costs on a connection."""
    rates = {"input": input, "output": output, "cached_input": cached_input}
    given = {kind: rate for kind, rate in rates.items() if rate is not None}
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


def _rates(price: Json) -> str:
    if price is None:
        return "unknown"
    kinds = {"input": "in", "cached_input": "cached", "output": "out"}
    return ", ".join(f"${price[k]:g} {word}" for k, word in kinds.items() if price[k] is not None)


def _limits(*values: int | None) -> dict[str, Json]:
    pairs = zip(_LIMITS, values, strict=True)
    return {name: value or None for name, value in pairs if value is not None}


def _secret(given: str | None, variable: str | None) -> str | None:
    if variable is not None:
        if not os.getenv(variable):
            raise SabarError("invalid_setting", f"The variable {variable} is not set")
        return os.environ[variable]
    if given != "-":
        return given
    return str(typer.prompt("Secret", hide_input=True)) if sys.stdin.isatty() else sys.stdin.read()


def _fields(*values: str | None) -> dict[str, Json]:
    pairs = zip(
        ("base_url", "secret", "auth_header", "api", "username", "sender"), values, strict=True
    )
    return {name: value for name, value in pairs if value is not None}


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
            each["base_url"],
            "set" if each["has_secret"] else None,
            ", ".join(right for right, given in each["allowance"].items() if given) or None,
            ", ".join(f"{each[k]} {unit}" for k, unit in _LIMITS.items() if each[k]) or None,
        )
        for each in items
    )
    show_table(("NAME", "PROVIDER", "ADDRESS", "SECRET", "ALLOWANCE", "LIMITS"), rows)
    for each in items:
        for warning in each.get("warnings", ()):
            complain(f"{each['name']}: warning: {warning}")
