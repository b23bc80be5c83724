"""`sabar up` and `sabar serve`."""

import shlex
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from sabar.cli.common.data_path import ADMIN_KEY_FILE, DEFAULT_PORT, default_data
from sabar.cli.common.output import show
from sabar.cli.hosting.stack import ENVIRONMENT_FILE, Stack, bubblewrap_path, listen, run_stack
from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.settings import Pool, load_settings

Data = Annotated[
    Path | None,
    typer.Option(help="The data folder.  [default: SABAR_DATA or ~/.local/share/sabar]"),
]
Port = Annotated[int, typer.Option(envvar="SABAR_HTTP_PORT", min=0, max=65535)]
Host = Annotated[str, typer.Option(envvar="SABAR_HTTP_HOST", help="The address to listen on.")]


def up(
    data: Data = None,
    port: Port = DEFAULT_PORT,
    host: Host = "127.0.0.1",
    workers: Annotated[
        int, typer.Option(min=0, help="Processes: one for each core. 0 leaves them to you.")
    ] = 1,
) -> None:
    """Run the whole platform on this machine.

    Starts a private NATS and MongoDB unless SABAR_NATS_URL and SABAR_MONGO_URL are set.
    """
    with run_stack(data or default_data(), host, port, workers, quiet=False) as stack:
        if workers:
            announce(stack)
        else:
            settings = shlex.quote(str(stack.folder.path / ENVIRONMENT_FILE))
            show("NATS and MongoDB are up. To give `sabar serve` their settings:")
            show(f"  set -a; . {settings}; set +a")
        threading.Event().wait()


def announce(stack: Stack) -> None:
    path = stack.folder.path
    show(f"Sabar is ready at {stack.client.url}. Ctrl-C stops it.")
    show(f"Its administrator's key is in {path / ADMIN_KEY_FILE}")
    if path != default_data().resolve():
        show(f"For other commands to find it: export SABAR_DATA={shlex.quote(str(path))}")
    # Refused once an administrator has a password, or if the key in the folder was revoked.
    with suppress(SabarError):
        link = stack.client.link(stack.client.call("POST", "setup-link"))
        show(f"Set the first administrator's password, within a day, at {link}")


def serve(
    service: Annotated[
        str, typer.Argument(help="Such as api, trigger, orchestrator or tool-executor.")
    ],
    port: Port = DEFAULT_PORT,
    host: Host = "127.0.0.1",
    pool: Annotated[
        Pool | None, typer.Option(help="For tool-executor: serve this pool alone.")
    ] = None,
) -> None:
    """Run one service, on the NATS and MongoDB at SABAR_NATS_URL and SABAR_MONGO_URL."""
    from sabar.runtime.hosting import (
        host as hosting,  # Slow to import, and only this command needs it.
    )

    if pool and service != "tool-executor":
        raise SabarError("invalid_setting", "Only tool-executor has pools: leave --pool out")
    settings = load_settings()
    chosen = {"pool": pool or settings.pool, "bwrap": bubblewrap_path(settings)}
    with listen(host, port) as listener:
        hosting.host([service], settings.model_copy(update=chosen), listener)
