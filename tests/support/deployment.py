"""Sabar as real processes, over a real NATS and MongoDB."""

import sys
from contextlib import suppress
from pathlib import Path

import httpx

from sabar.cli.hosting.stack import listen
from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.ports import stable_port
from sabar.cli.local.processes import Process
from sabar.cli.local.programs import ensure_program
from sabar.cli.local.servers import MongoServer, NatsServer
from sabar.runtime.security.secrets import new_api_key, new_key
from tests.support.forked import Forked

SABAR = Path(sys.executable).with_name("sabar")
SERVICES = (
    "api",
    "trigger",
    "orchestrator",
    "model-gateway",
    "tool-executor",
    "approval",
    "guardrail",
)
LEASE_SECONDS = 2


def is_ready(url):
    # Plain HTTP: loading the certificate authorities would cost far more than the request.
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/readyz", timeout=3, trust_env=False, verify=False).is_success
    return False


class Deployment:
    """A NATS and a MongoDB in `path`, and the Sabar processes that a test adds to them.

    Keyword arguments are environment variables of those processes.
    """

    def __init__(self, path, **environment):
        self.folder = DataFolder(path)
        self.nats = NatsServer(self.folder)
        self.mongo = MongoServer(self.folder)
        self.secrets = Path(path) / "mounted-secrets"
        self.admin_key = new_api_key()
        self.environment = {
            "SABAR_NATS_URL": self.nats.url,
            "SABAR_MONGO_URL": self.mongo.url,
            "SABAR_ENCRYPTION_KEYS": new_key(),
            "SABAR_ADMIN_KEY": self.admin_key,
            "SABAR_SECRETS_DIR": str(self.secrets),
            "SABAR_BWRAP": str(ensure_program("bwrap")),
            "SABAR_LEASE_SECONDS": str(LEASE_SECONDS),
            **environment,
        }
        self.services = []
        self._listeners = []

    def __enter__(self):
        start(self.nats, self.mongo)
        return self

    def __exit__(self, *_):
        self.kill()
        for listener in self._listeners:
            listener.close()

    def all_in_one(self):
        """Add a process with every service, as `sabar up` makes them. It is not started yet."""
        listener = listen("127.0.0.1", 0)
        self._listeners.append(listener)
        return self._add(
            "all", Forked, ["sabar.cli.hosting.worker", listener], listener.getsockname()[1]
        )

    def service(self, name, sabar=None, pool=None):
        """Add a `sabar serve` process, not yet started. `sabar` may be another installation's."""
        port = stable_port(self.folder, f"service-{len(self.services)}")
        options = ["--port", str(port), *(["--pool", pool] if pool else [])]
        command = [sabar or "sabar.cli", "serve", name, *options]
        return self._add(name, Process if sabar else Forked, command, port)

    def kill(self):
        for process in (*self.services, self.nats, self.mongo):
            process.kill()

    def logs(self):
        return "".join(each.log.read_text() for each in self.services if each.log.exists())

    def _add(self, name, kind, command, port):
        url = f"http://127.0.0.1:{port}"
        process = kind(
            name,
            command,
            env={"SABAR_PUBLIC_URL": url} | self.environment,
            log=self.folder.log_file(f"{name}-{len(self.services)}"),
            ready=lambda: is_ready(url),
            grace=60,
        )
        process.url = url
        self.services.append(process)
        return process


def start(*processes):
    """Start processes side by side, and wait until all are ready."""
    for process in processes:
        process.launch()
    for process in processes:
        process.wait_ready()
