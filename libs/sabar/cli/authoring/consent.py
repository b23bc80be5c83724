"""`sabar connections authorize`, `disconnect`, `grants` and `revoke`."""

import time
from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.output import show, show_error, show_table
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError

app = typer.Typer(rich_markup_mode=None)

_POLL_SECONDS = 1
_PATIENCE_SECONDS = 900  # As long as the address works.


def has_personal_grants(client: Client, connection: Json) -> bool:
    if (connection.get("oauth") or {}).get("state") != "per_user":
        return False
    return bool(client.page("connections", connection["name"], "grants", limit=1)["items"])


@app.command()
def authorize(
    name: str,
    wait: Annotated[bool, typer.Option(help="Wait until the person has answered.")] = True,
) -> None:
    """Print the address where a person connects their account, and wait for the result."""
    client = Client.configured()
    url = client.call("POST", "connections", name, "authorize")["url"]
    before = client.call("GET", "connections", name)["oauth"]
    show_error(f"The provider must know the redirect address {before['redirect_url']}")
    show_error("Open this address in a browser, and sign in:")
    show(url)
    if not wait:
        return
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        now = client.call("GET", "connections", name).get("oauth") or {}
        if now.get("connected_at") not in (None, before["connected_at"]):
            show_error(f"Connected {name}")
            return
        if now.get("attempt_error"):
            raise SabarError("not_connected", now["attempt_error"])
    raise SabarError("timeout", f"Nobody signed in within {_PATIENCE_SECONDS // 60} minutes")


@app.command()
def disconnect(name: str) -> None:
    """Forget a connection's tokens. Its runs wait until someone connects it again."""
    Client.configured().call("DELETE", "connections", name, "grant")
    show(f"Disconnected {name}")


@app.command()
def grants(name: str) -> None:
    """List the people who have connected their own account."""
    rows = (
        (each["holder"], *(each["person"][key] for key in ("name", "channel", "id")), each["state"])
        for each in Client.configured().items("connections", name, "grants")
    )
    show_table(("HOLDER", "NAME", "CHANNEL", "ID", "STATE"), rows)


@app.command()
def revoke(name: str, holder: str) -> None:
    """Forget one person's tokens. `grants` lists the holders."""
    Client.configured().call("DELETE", "connections", name, "grants", holder)
    show(f"Revoked the grant of {holder} on {name}")
