"""Runs Google's blocks below the rest of Sabar, which `test_runs.py` adds."""

import secrets
from contextlib import asynccontextmanager

import pytest

from sabar.blocks.catalog import installed_blocks
from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.limits import Limits
from sabar.engine.expressions.placeholders import Renderer, dig
from sabar.integrations.google import Google
from sabar.integrations.google.errors import Account
from sabar.runtime.connections.http_client import HttpClient
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar.sdk import FileRef, SabarError
from tests.support.google import EVERYTHING, ROBOT, GoogleServer, running_emulator


class World:
    """An `ActionContext` with Sabar's own HTTP client, and files in memory."""

    speaker = None

    def __init__(self, google, egress):
        self.google, self.egress = google, egress
        self.limits, self.files, self.saved = Limits(), self, {}
        self.sign_in(**EVERYTHING)
        self.paused_seconds, self.meanwhile = 0, lambda: None

    async def pause(self, seconds):
        self.paused_seconds += seconds
        self.meanwhile()

    def sign_in(self, **access):
        scopes = Google(client_id="sabar", base_url=self.google.url, **access).oauth().scopes
        allowance = Allowance(private=True, http=True)
        connection = Connection(
            name="g", provider="http", base_url=self.google.url, allowance=allowance
        )
        self.credentials = Credentials(connection, self.google.grant(scopes))

    async def http(self, request):
        return await HttpClient(self.egress, self.limits, self.credentials, None, True).send(
            request
        )

    @asynccontextmanager
    async def client(self, connection, kind):
        yield Account(connection, ROBOT)

    async def save(self, name, content_type, content):
        file = FileRef(
            file=secrets.token_hex(16), name=name, content_type=content_type, size=len(content)
        )
        self.saved[file.file] = content
        return file

    async def read_held(self, file):
        return self.saved[file]

    async def run(self, block, given=None, **settings):
        """The output of one step, in whose settings `{input}` is `given`."""
        kind, settings = installed_blocks()[block], {"connection": "g"} | settings
        filled = Renderer(lambda _, path: dig(given, path), self.limits).settings(kind, settings)
        self.output = await kind.model_validate(filled).run(self)
        return self.output.value


async def failure(step):
    with pytest.raises(SabarError) as raised:
        await step
    return raised.value.failure


@pytest.fixture(scope="session")
def emulator(tmp_path_factory):
    with running_emulator(tmp_path_factory.mktemp("google")) as url:
        yield url


@pytest.fixture
async def google(emulator):
    async with GoogleServer(emulator) as server:
        yield server


@pytest.fixture
async def world(google):
    egress = Egress()
    yield World(google, egress)
    await egress.close()
