"""A kind's TCP connections under the egress policy, and the pool of its clients."""

import asyncio
import re
import socket
import ssl
from functools import partial
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.abc import AbstractResolver
from aiohttp.test_utils import RawTestServer

from sabar.cli.local.data_folder import DataFolder
from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.failures import Interrupted, SabarError
from sabar.contracts.limits import Limits
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.connections.pool import ClientPool, PoolLimits
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar.sdk import HttpRequest
from tests.connections.support import PASSWORD, PIN, VaultServer
from tests.deploy.certificates import write_certificate
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("kinds")


def credentials(url, private=True, http=True, **secrets):
    allowance = Allowance(private=private, http=http)
    connection = Connection(
        name="safe", provider="vault", server=url, other_addresses=[url], allowance=allowance
    )
    return Credentials(connection, other_secrets={"password": PASSWORD, **secrets})


def network_of(given, resolver=None):
    return ConnectionNetwork(Egress(resolver), Limits(), given)


async def log_in(given, resolver=None):
    return await given.kind.test(network_of(given, resolver))


class ToLoopback(AbstractResolver):
    asked = 0

    async def resolve(self, host, port=0, family=0):
        self.asked += 1
        return [{"host": "127.0.0.1", "port": port, "family": socket.AF_INET, "proto": 0}]

    async def close(self): ...


@pytest.mark.parametrize(
    ("lacking", "said"), [("private", "is a private address"), ("http", "uses no encryption")]
)
async def test_tcp_needs_the_allowance_that_http_needs(vault, lacking, said):
    given = credentials(vault.url, **{lacking: False})
    for attempt in (log_in(given), network_of(given).resolve(vault.url, encrypted=False)):
        with pytest.raises(SabarError, match=f"{said}.*--{lacking}") as caught:
            await attempt
        assert caught.value.failure.code == "egress_denied"
    assert vault.sessions == 0
    with pytest.raises(SabarError, match="--private --http"):
        await log_in(credentials(vault.url, private=False, http=False))


async def test_a_name_is_looked_up_once_and_judged_by_its_address(vault):
    url, resolver = f"vault://vault.test:{vault.port}", ToLoopback()
    with pytest.raises(SabarError, match="is a private address"):
        await log_in(credentials(url, private=False), resolver)
    await log_in(credentials(url), resolver)
    assert (resolver.asked, vault.sessions) == (2, 1)


async def test_a_kind_reaches_only_its_connections_addresses(vault):
    async with VaultServer() as other:
        with pytest.raises(SabarError, match="is not an address of the connection"):
            await network_of(credentials(vault.url)).socket(other.url, encrypted=True)
        assert other.sessions == 0


async def test_tls_checks_the_certificate_against_the_addresss_name(tmp_path, monkeypatch):
    authority, pair = write_certificate(DataFolder(tmp_path))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pair)

    async def dial(url):
        """As a library that opens its own sockets does."""
        endpoint = await network_of(credentials(url), ToLoopback()).resolve(url, encrypted=True)
        streams = asyncio.open_connection(*endpoint.ips, endpoint.port, ssl=endpoint.tls_context())
        (await streams)[1].close()

    async with VaultServer(tls) as vault:
        with pytest.raises(SabarError, match="No secure connection"):
            await log_in(credentials(vault.url, http=False))
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        misnamed = f"vaults://vault.test:{vault.port}"
        with pytest.raises(SabarError, match="No secure connection"):
            await log_in(credentials(misnamed), ToLoopback())
        with pytest.raises(ssl.SSLCertVerificationError):
            await dial(misnamed)
        assert vault.lines == []
        await dial(vault.url)
        assert (await log_in(credentials(vault.url, http=False))).checked == ["It let us in"]


class Stored:
    """A pool over one connection, which the test can change."""

    def __init__(self, url, **limits):
        self.credentials = credentials(url)
        networks = partial(ConnectionNetwork, Egress(), Limits())
        self.pool = ClientPool(networks, self._current, PoolLimits(**limits))

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.pool.close()

    async def _current(self, org, name):
        return self.credentials

    async def ask(self, line, org="acme"):
        async with self.pool.lend(org, self.credentials) as client:
            return await client.ask(line)


async def test_clients_are_reused_bounded_and_lent_to_one_call_at_a_time(vault):
    async with Stored(vault.url) as stored:
        answers = await asyncio.gather(*(stored.ask(f"N{n}") for n in range(20)))
    assert answers == [f"n{n}" for n in range(20)]
    assert (vault.sessions, vault.lines.count("QUIT"), vault.open) == (2, 2, set())


async def test_a_secret_in_the_url_follows_a_redirect_once_and_only_at_home():
    paths = []

    async def redirect(request):
        paths.append(request.path)
        target = {
            "old": request.path.replace("old", "new"),
            "away": f"https://127.0.0.1:1{request.path}",
        }.get(request.url.name)
        return web.Response(status=307 if target else 200, headers={"location": target or ""})

    async with RawTestServer(redirect) as server:
        url, allowance = f"http://127.0.0.1:{server.port}", Allowance(private=True, http=True)
        connection = Connection(name="bot", provider="bot", base_url=url, allowance=allowance)
        given, egress = Credentials(connection, other_secrets={"token": PASSWORD}), Egress()
        network = ConnectionNetwork(egress, Limits(), given)
        try:
            with pytest.raises(SabarError, match="led outside the address of 'bot'"):
                await network.http(HttpRequest("GET", "away"))
            await network.http(HttpRequest("GET", "old"))
        finally:
            await egress.close()
    assert paths == [f"/bot{PASSWORD}/{name}" for name in ("away", "old", "new")]


async def test_organisations_share_no_client(vault):
    async with Stored(vault.url) as stored:
        for org in ("acme", "other", "acme"):
            await stored.ask("A", org)
    assert vault.sessions == 2


async def test_a_client_is_dropped_without_a_goodbye_after_an_error_or_a_cancellation(vault):
    async with Stored(vault.url) as stored:
        for error in (ValueError, asyncio.CancelledError):
            with pytest.raises(error):
                async with stored.pool.lend("acme", stored.credentials):
                    raise error
        with pytest.raises(Interrupted, match="broke before a whole answer"):
            await stored.ask("DROP")
        await until(lambda: not vault.open)
        assert (vault.sessions, "QUIT" in vault.lines) == (3, False)
        assert await stored.ask("A") == "a"


async def test_a_failure_to_open_is_no_interruption_and_frees_its_place(vault):
    async with Stored(vault.url) as stored:
        stored.credentials = credentials(vault.url, password="wrong-one")
        for _ in range(3):
            with pytest.raises(SabarError, match="I do not know") as caught:
                await stored.ask("A")
            assert not isinstance(caught.value, Interrupted)


async def test_a_client_that_the_server_closed_is_replaced(vault):
    async with Stored(vault.url) as stored:
        await stored.ask("A")
        vault.hang_up()
        await until(lambda: not vault.open)
        assert await stored.ask("B") == "b"


async def test_a_changed_connection_gets_new_clients_and_its_idle_ones_close(vault):
    async with Stored(vault.url, check_seconds=0.01) as stored:
        await stored.ask("A")
        stored.credentials = credentials(vault.url, pin=PIN)
        assert await stored.ask("WHOAMI") == f"{PASSWORD} {PIN}"
        stored.credentials = credentials(vault.url, private=False, pin=PIN)
        await until(lambda: not vault.open)


@pytest.mark.parametrize("limits", [{"idle_seconds": 0, "check_seconds": 0.01}, {"max_idle": 0}])
async def test_idle_clients_close(vault, limits):
    async with Stored(vault.url, **limits) as stored:
        await stored.ask("A")
        await until(lambda: not vault.open)
        assert vault.lines[-1] == "QUIT"


async def test_the_guides_example_runs(vault):
    page = Path(__file__).parents[2] / "docs/guides/custom-connections.md"
    example = {"__name__": __name__}
    for code in re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S):
        exec(code, example)
    kind = example["Vault"](base_url=vault.url, secret=PASSWORD, pin=PIN)
    assert (await kind.test(network_of(credentials(vault.url)))).checked
    assert vault.lines == [f"LOGIN {PASSWORD} {PIN}"]
    signed = example["Crm"](secret="key").authenticate(HttpRequest("GET", vault.url))
    assert signed.headers == {"X-Crm-Key": "key"}


async def test_a_client_on_loan_at_shutdown_finishes_its_call_and_then_closes(vault):
    async with Stored(vault.url) as stored:
        async with stored.pool.lend("acme", stored.credentials) as client:
            await stored.pool.close()
            assert await client.ask("A") == "a"
        await until(lambda: not vault.open)
