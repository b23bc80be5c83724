"""Run the whole platform on one machine: NATS, MongoDB and workers behind one port."""

import os
import shlex
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path

from sabar.cli.common.client import Client
from sabar.cli.common.data_path import ADMIN_KEY_FILE, ENCRYPTION_KEY_FILE, URL_FILE
from sabar.cli.common.output import show_error
from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.ports import LOOPBACK
from sabar.cli.local.processes import Process, Supervisor
from sabar.cli.local.programs import ensure_program, find_program
from sabar.cli.local.servers import MongoServer, NatsServer
from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.settings import Settings, load_settings
from sabar.runtime.security.secrets import new_api_key, new_key

ENVIRONMENT_FILE = "services.env"

_ORCHESTRATOR = ["orchestrator"]


@dataclass(frozen=True)
class Stack:
    folder: DataFolder
    supervisor: Supervisor
    client: Client


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        message = f"Cannot listen on {host}:{port}: {reason}. Choose another --port or --host"
        raise SabarError("cannot_listen", message) from None


@contextmanager
def run_stack(data: Path, host: str, port: int, workers: int, *, quiet: bool) -> Iterator[Stack]:
    """Run the platform until the block ends, Ctrl-C or SIGTERM. `quiet` logs to files."""
    drain = load_settings().drain_seconds
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    folder = DataFolder(data)
    with _until_interrupted(), folder.lock(), ExitStack() as stack:
        listener = stack.enter_context(listen(host, port if workers else 0))
        supervisor = stack.enter_context(Supervisor(folder))
        environment = _start_servers(folder, supervisor) | _secrets(folder) | _bubblewrap_settings()
        lines = (f"{name}={shlex.quote(value)}\n" for name, value in environment.items())
        folder.write(ENVIRONMENT_FILE, "".join(lines))
        client = Client(_url(listener), environment["SABAR_ADMIN_KEY"])
        environment["SABAR_PUBLIC_URL"] = os.getenv("SABAR_PUBLIC_URL") or client.url
        if sys.stderr.isatty() and not quiet:
            environment["SABAR_LOG_FORMAT"] = os.getenv("SABAR_LOG_FORMAT", "text")
        processes = []
        roles = _roles(workers)
        private = [stack.enter_context(listen(LOOPBACK, 0)) for _ in roles]
        urls = " ".join(map(_url, private))
        for place, (services, direct) in enumerate(zip(roles, private, strict=True), 1):
            own = (
                stack.enter_context(listen(LOOPBACK, 0)) if services == _ORCHESTRATOR else listener
            )
            siblings = {"WORKER_SIBLINGS": f"{direct.fileno()} {urls}"} if workers > 1 else {}
            worker = Process(
                f"worker-{place}",
                # -P: a file in the current folder must not stand in for a library.
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "sabar.cli.hosting.worker",
                    str(own.fileno()),
                    *services,
                ],
                env=environment | siblings,
                log=folder.log_file(f"worker-{place}") if quiet else None,
                pass_fds=[own.fileno(), *([direct.fileno()] if siblings else [])],
                ready=partial(_is_ready, Client(_url(own), environment["SABAR_ADMIN_KEY"])),
                grace=2 * drain + 5,
            )
            processes.append(worker)
        supervisor.start(*processes, timeout=60)
        if workers:
            folder.write(URL_FILE, client.url + "\n")
        yield Stack(folder, supervisor, client)


def _roles(workers: int) -> list[list[str]]:
    """Share the services out among the workers.

    Orchestrating is half of a run's CPU, and costs less where one process sees all its steps.
    """
    others = sorted(entry_points(group="sabar.services").names - {*_ORCHESTRATOR})
    if workers == 1:
        return [others + _ORCHESTRATOR]
    return [_ORCHESTRATOR if number % 2 else others for number in range(workers)]


@contextmanager
def _until_interrupted() -> Iterator[None]:
    """End quietly on Ctrl-C or SIGTERM, even before the platform is ready."""
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(0)


def _start_servers(folder: DataFolder, supervisor: Supervisor) -> dict[str, str]:
    kinds: dict[str, type[NatsServer | MongoServer]] = {
        "SABAR_NATS_URL": NatsServer,
        "SABAR_MONGO_URL": MongoServer,
    }
    own = {name: kind(folder) for name, kind in kinds.items() if not os.getenv(name)}
    supervisor.start(*own.values())
    return {name: own[name].url if name in own else os.environ[name] for name in kinds}


def bubblewrap_path(settings: Settings) -> str:
    """Return SABAR_BWRAP, or else the bubblewrap that `sabar up` would find."""
    return os.getenv("SABAR_BWRAP") or str(find_program("bwrap") or settings.bwrap)


def _bubblewrap_settings() -> dict[str, str]:
    """Find or fetch bubblewrap, and return its setting.

    Without it only the blocks that run code are refused, so the platform starts all the same.
    """
    if sys.platform == "linux":
        try:
            return {"SABAR_BWRAP": os.getenv("SABAR_BWRAP") or str(ensure_program("bwrap"))}
        except SabarError as error:
            show_error(f"warning: blocks that run code will be refused. {error}")
    return {}


def _secrets(folder: DataFolder) -> dict[str, str]:
    return {
        "SABAR_ENCRYPTION_KEYS": os.getenv("SABAR_ENCRYPTION_KEYS")
        or folder.secret(ENCRYPTION_KEY_FILE, new_key),
        "SABAR_ADMIN_KEY": folder.secret(
            ADMIN_KEY_FILE, lambda: os.getenv("SABAR_ADMIN_KEY") or new_api_key()
        ),
    }


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _is_ready(client: Client) -> bool:
    with suppress(SabarError):
        return bool(client.request("GET", "/readyz", timeout=1))
    return False
