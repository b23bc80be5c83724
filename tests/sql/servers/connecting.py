"""Logins, TLS, sessions and the proxy."""

import asyncio

import pytest

from sabar.runtime.security.egress import Egress
from sabar.runtime.security.proxy import Proxy
from tests.connections.test_clients import ToLoopback
from tests.sql.servers.support import (
    TEN_BILLION,
    everywhere,
    failure,
    only,
    stops,
    under_way,
)
from tests.sql.support import Client
from tests.support.databases import PASSWORD, MariaDbServer, PostgresServer
from tests.support.proxy import Tinyproxy


@everywhere
async def test_a_connections_test_reports_tls_and_warns_of_a_superuser(server):
    report = await Client(server).test()
    assert "the certificate names the server" in report.checked[-1]
    assert not report.unchecked
    [warning] = (await Client(server, username="admin").test()).unchecked
    assert "superuser" in warning
    refused, _ = await failure(Client(server, secret="wrong").test(), "refused the login")
    assert (refused.code, refused.retryable) == ("login_refused", False)


@everywhere
async def test_a_certificate_is_checked_against_the_name_even_where_plain_text_is_allowed(server):
    await failure(Client(server, ca_certificate=None, plain=True).test(), "is not trusted")
    renamed = server.fields["base_url"].replace("127.0.0.1", "db.test")
    elsewhere = Client(server, base_url=renamed, egress=Egress(ToLoopback()), plain=True)
    await failure(elsewhere.test(), "not valid for 'db.test'")
    platforms = Client(server, ca_certificate=None, egress=Egress(ca_file=server.ca_file))
    assert (await platforms.test()).unchecked == []


@everywhere
async def test_a_private_address_and_plain_text_each_need_the_allowance(server):
    await failure(Client(server, private=False).test(), "private address")
    await failure(Client(server, tls="off").test(), "uses no encryption")
    [warning] = (await Client(server, tls="off", plain=True).test()).unchecked
    assert "not encrypted" in warning


@pytest.mark.parametrize("kind", [PostgresServer, MariaDbServer])
async def test_a_server_without_tls_is_used_only_with_the_allowance(kind, tmp_path):
    with kind(tmp_path, tls=False) as server:
        await failure(Client(server).test(), "offers no TLS")
        await failure(Client(server, tls="required", plain=True).test(), "offers no TLS")
        assert "not encrypted" in (await Client(server, plain=True).test()).unchecked[0]
    gone, unknown = await failure(Client(server).step("DELETE FROM t"), "Cannot reach")
    assert (gone.retryable, unknown) == (True, False)


@only("postgres")
async def test_the_platforms_own_postgres_settings_are_never_used(server, monkeypatch, tmp_path):
    passwords = tmp_path / ".pgpass"
    passwords.write_text(f"*:*:*:*:{PASSWORD}\n")
    passwords.chmod(0o600)
    settings = {"PGPASSWORD": PASSWORD, "PGPASSFILE": str(passwords), "PGSSLMODE": "disable"}
    settings |= {"PGTARGETSESSIONATTRS": "standby", "PGSSLNEGOTIATION": "direct", "PGPORT": "1"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    await failure(Client(server, secret=None).test(), "refused the login")
    assert (await Client(server).test()).unchecked == []


@everywhere
async def test_a_session_is_reused_with_nothing_left_in_it(db):
    ours = db.pick("SELECT pg_backend_pid()", "SELECT connection_id()")
    before = await db.rows(ours)
    await db.step("CREATE TEMPORARY TABLE customers (id int)")
    leaves = db.pick(
        "SELECT set_config('a.b', 'x', false), pg_advisory_lock(7)",
        "SELECT @b := 'x', get_lock('a', 0)",
    )
    await db.step(leaves, effect="write")
    frees = db.pick("SELECT pg_try_advisory_lock(7)", "SELECT is_free_lock('a')")
    assert await db.server.ask(frees) == [(True,)]
    left = db.pick("SELECT nullif(current_setting('a.b', true), '')", "SELECT @b")
    assert await db.rows(left) == [[None]]
    assert await db.rows("SELECT count(*), 'é😀' FROM customers") == [[2, "é😀"]]
    await failure(db.tool("DELETE FROM orders" + " " * 2000), "may only read")
    assert await db.rows(ours) == before

    await db.server.end_session(before[0][0])
    assert (await db.step("INSERT INTO orders (id) VALUES (1)"))["affected_rows"] == 1


@everywhere
async def test_a_query_and_its_cancellation_go_through_the_proxy(server, tmp_path):
    with Tinyproxy(tmp_path) as proxy:
        egress = Egress(proxy=Proxy.at(proxy.url), ca_file=server.ca_file)
        db = Client(server, egress=egress, ca_certificate=None)
        try:
            assert await db.rows("SELECT name FROM salaries") == [["Awa"]]
            slow = f"SELECT sum(b.n + j.n) {TEN_BILLION}"
            call = asyncio.create_task(db.step(slow, timeout=3000))
            await under_way(server, slow)
            call.cancel()
            await stops(server, slow)
            assert proxy.asked() == [f"CONNECT 127.0.0.1:{server.port}"] * 2
        finally:
            await db.pool.close()
            await egress.close()
