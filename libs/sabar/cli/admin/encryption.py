"""`sabar encryption`: rotating the key that protects connections' secrets."""

import os

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.data_path import ENCRYPTION_KEY_FILE, default_data
from sabar.cli.common.lists import refuse_early_options
from sabar.cli.common.output import AsJson, show, show_json, show_table
from sabar.cli.local.data_folder import DataFolder
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.runtime.security.secrets import Keyring, decode_key, new_key

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def encryption(context: typer.Context, as_json: AsJson = False) -> None:
    """Show which key protects how many secrets. To rotate: add-key, restart, reseal, drop-keys."""
    if context.invoked_subcommand:
        refuse_early_options(context)
        return
    _show(Client.configured().call("GET", "platform", "encryption"), as_json)


@app.command()
def add_key() -> None:
    """Put a new key first in the data folder of `sabar up`. The old ones still decrypt."""
    keys = [new_key(), *_local_keys()]
    path = DataFolder(default_data()).write(ENCRYPTION_KEY_FILE, ",".join(keys) + "\n")
    show(f"Added key {_id(keys[0])} to {path}. Back that file up.")
    show("Restart `sabar up`, then run `sabar encryption reseal`.")


@app.command()
def reseal(as_json: AsJson = False) -> None:
    """Encrypt every secret with the platform's first key."""
    result = Client.configured().call("POST", "platform", "encryption", "reseal", timeout=3600)
    _show(result, as_json)
    if lost := result["unreadable"]:
        message = (
            f"No key opens these. Add their key, or set their secrets again: {', '.join(lost)}"
        )
        raise SabarError("secret_unreadable", message)


@app.command()
def drop_keys() -> None:
    """Keep only the newest key in the data folder, once no secret needs another."""
    newest, *old = _local_keys()
    status = Client.configured().call("GET", "platform", "encryption")
    if status["keys"][:1] != [_id(newest)]:
        raise SabarError("conflict", "The platform does not use the newest key yet. Restart it")
    if needed := sum(status["secrets"].get(_id(key), 0) for key in old):
        message = f"Secrets that still need an old key: {needed}. Run `sabar encryption reseal`"
        raise SabarError("conflict", message)
    DataFolder(default_data()).write(ENCRYPTION_KEY_FILE, newest + "\n")
    show(f"Only key {_id(newest)} is left. Earlier backups of the database need the earlier keys.")


def _local_keys() -> list[str]:
    if os.getenv("SABAR_ENCRYPTION_KEYS"):
        message = "The keys come from SABAR_ENCRYPTION_KEYS here, so change that variable"
        raise SabarError("invalid_setting", message)
    path = default_data() / ENCRYPTION_KEY_FILE
    try:
        keys = path.read_text().strip().split(",")
        for key in keys:
            decode_key(key)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise SabarError("invalid_setting", f"Cannot read the keys in {path}: {reason}") from None
    return keys


def _id(key: str) -> str:
    return Keyring([decode_key(key)]).ids[0]


def _show(status: Json, as_json: bool) -> None:
    if as_json:
        show_json(status)
        return
    uses = {key: "decrypts" if place else "encrypts" for place, key in enumerate(status["keys"])}
    uses |= {key: "missing" for key in status["secrets"] if key not in uses}
    rows = ((key, use, status["secrets"].get(key, 0)) for key, use in uses.items())
    show_table(("KEY", "USE", "SECRETS"), rows)
