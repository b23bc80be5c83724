"""The plug-in in examples/nats: installing it, and a real NATS server for it to talk to."""

import hmac
import shutil
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import nats

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.servers import NatsServer
from tests.support.deployment import SABAR, start
from tests.support.flows import EXAMPLES

PACKAGE = EXAMPLES / "nats"
SIGNING_SECRET = "relay-signing-secret"


def install(folder):
    """Gives the folder to put in a deployment's PYTHONPATH."""
    source = shutil.copytree(PACKAGE, folder / "source")
    command = [SABAR.with_name("uv"), "pip", "install", "--quiet", "--python", sys.executable]
    subprocess.run([*command, "--target", folder / "site", source], check=True)
    return folder / "site"


def signed(body, secret=SIGNING_SECRET, age=0):
    """The headers that `nats_push` wants."""
    at = str(int(time.time()) - age)
    signature = hmac.new(secret.encode(), f"{at}.".encode() + body, "sha256").hexdigest()
    return {"x-timestamp": at, "x-signature": signature, "content-type": "application/json"}


class Broker:
    """A user's own NATS, apart from Sabar's. `connection` holds the fields that reach it."""

    def __init__(self, folder):
        self._server = NatsServer(DataFolder(folder))
        url = urlsplit(self._server.url)
        self.connection = {
            "base_url": f"nats://{url.hostname}:{url.port}",
            "username": url.username,
            "password": url.password,
            "signing_secret": SIGNING_SECRET,
        }

    def __enter__(self):
        start(self._server)
        return self

    def __exit__(self, *_):
        self._server.kill()

    @asynccontextmanager
    async def stream(self, name):
        """Gives JetStream, with an empty stream of the subjects `<name in lower case>.>`."""
        client = await nats.connect(self._server.url)
        try:
            jetstream = client.jetstream()
            await jetstream.add_stream(name=name, subjects=[f"{name.lower()}.>"])
            yield jetstream
            await jetstream.delete_stream(name)
        finally:
            await client.close()
