"""The fixtures that every folder shares."""

import gc
import os
import signal
import socket
from urllib.parse import urlsplit

import pytest
from hypothesis import settings

from sabar.cli.local import ports
from sabar.contracts.connections import DEFAULT_ADDRESSES
from tests.channels.slack import SlackService, running_emulator
from tests.channels.telegram import emulator
from tests.support.bare import bare_platform
from tests.support.deployment import Deployment
from tests.support.flows import look_up_then_answer
from tests.support.mail import ACCOUNT, Mailbox
from tests.support.oauth import oidc_provider
from tests.support.provider import ScriptedProvider
from tests.support.tools import ToolServer
from tests.support.user import User, ok

pytest_plugins = ["tests.support.selection"]

# A property test tries the same inputs on every run, however busy the machine is.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# No test may reach a developer's own platform, provider or collector.
for _name in list(os.environ):
    if (
        _name.startswith(("SABAR_", "OPENAI_", "ANTHROPIC_", "GEMINI_", "AWS_", "OTEL_"))
        and _name != "SABAR_CACHE_DIR"
    ):
        del os.environ[_name]

_VENDORS = {urlsplit(url).hostname for url in DEFAULT_ADDRESSES.values() if "https:" in url}
_VENDOR_DOMAINS = (
    ".airtable.com", ".amazonaws.com", ".api.aws", ".azure.com", ".github.com",
    ".githubusercontent.com", ".google.com", ".googleapis.com", ".hubapi.com", ".hubspot.com",
    ".microsoft.com", ".microsoftonline.com", ".notion.com", ".stripe.com", ".slack.com",
    ".telegram.org", ".facebook.com", ".fbsbx.com", ".gmail.com", ".office365.com",
)  # fmt: skip
_getaddrinfo = socket.getaddrinfo


def _getaddrinfo_but_for_vendors(host, *arguments, **options):
    """A test that forgets to give a provider a loopback address fails before anything is sent."""
    is_vendor = host in _VENDORS or f".{host}".endswith(_VENDOR_DOMAINS)
    assert not is_vendor, f"A test tried to reach {host}"
    return _getaddrinfo(host, *arguments, **options)


socket.getaddrinfo = _getaddrinfo_but_for_vendors

# A port is chosen some time before it is used, so parallel tests choose among different ones.
_place = int(os.getenv("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_count = int(os.getenv("PYTEST_XDIST_WORKER_COUNT", "1"))
ports._PORTS = ports._PORTS[_place::_count]

# A shell's background job ignores Ctrl-C, and so would every program that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)

# With its default thresholds the collector takes a third of the time that imports take.
gc.set_threshold(50_000, 20, 100)


def pytest_collection_finish():
    gc.freeze()


_SHARED = []
"""The deployment below, once started. Some files put their own, which they break, in its place."""


@pytest.fixture(scope="session")
def deployment(tmp_path_factory):
    """One process with every service, shared by the tests that break nothing."""
    with Deployment(tmp_path_factory.mktemp("shared")) as shared:
        shared.all_in_one().start()
        _SHARED.append(shared)
        yield shared


@pytest.fixture
async def user(deployment):
    """An API client with an organisation of its own in `deployment`."""
    async with User(deployment.services[0].url, deployment.admin_key) as member:
        yield member
        if deployment in _SHARED:
            await _stop_polls(member)


async def _stop_polls(user):
    """They would go on calling a port that a later test's server may be given."""
    owner = {"headers": {"Sabar-Organisation": user.org}}
    listed = await user.admin.get("/workflows", **owner)
    for workflow in ok(listed)["items"]:
        if workflow["polls"]:
            await user.admin.delete(f"/workflows/{workflow['name']}", **owner)


@pytest.fixture
async def model():
    """A scripted model provider. Set `model.script` to change what it answers."""
    async with ScriptedProvider(look_up_then_answer) as provider:
        yield provider


@pytest.fixture
async def shop():
    """An HTTP server for tools to call. `shop.received` holds its requests."""
    async with ToolServer() as server:
        yield server


@pytest.fixture
async def author(user, model, shop):
    """A user with the example's two connections, `openai` and `shop`."""
    await user.connect_model(model)
    await user.connect("shop", "http", base_url=shop.url)
    return user


@pytest.fixture
async def mailbox(author):
    """An SMTP server behind `author`'s connection `mail`."""
    async with Mailbox() as box:
        await author.connect("mail", "smtp", base_url=box.url, secret="mail-password", **ACCOUNT)
        yield box


@pytest.fixture(scope="module")
def slack_emulator():
    with running_emulator() as reset:
        yield reset


@pytest.fixture
async def slack(slack_emulator):
    """An empty Slack workspace."""
    async with SlackService(slack_emulator) as service:
        yield service


@pytest.fixture(scope="module")
def telegram(tmp_path_factory):
    """The address of Telegram's emulator."""
    with emulator(tmp_path_factory.mktemp("telegram")) as url:
        yield url


@pytest.fixture(scope="session")
def oidc(tmp_path_factory):
    """The address of a real OAuth server."""
    with oidc_provider(tmp_path_factory.mktemp("oidc")) as url:
        yield url


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """NATS and MongoDB with no service on them."""
    with Deployment(tmp_path_factory.mktemp("bare")) as bare:
        yield bare


@pytest.fixture
async def platform(servers):
    """The stores and the bus in the test's own process, with an empty database and queues."""
    async with bare_platform(servers) as bare:
        yield bare
