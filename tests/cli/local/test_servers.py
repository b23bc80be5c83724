import os
import shutil
import signal
import stat
from contextlib import contextmanager
from urllib.parse import urlsplit

import nats
import psutil
import pymongo
import pytest

from sabar.cli.local import servers
from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.processes import Supervisor
from sabar.cli.local.servers import MongoServer, NatsServer
from sabar.contracts.failures import SabarError
from tests.support.waiting import until


@contextmanager
def started(server):
    server.start()
    try:
        yield server
    finally:
        server.stop()


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


async def test_nats_keeps_its_streams_and_url_after_a_kill(tmp_path):
    with started(NatsServer(DataFolder(tmp_path))) as first:
        async with await nats.connect(first.url) as client:
            await client.jetstream().add_stream(name="work", subjects=["work"])
            await client.jetstream().publish("work", b"kept")
        first.kill()

    with started(NatsServer(DataFolder(tmp_path))) as second:
        assert second.url == first.url
        assert any(second.store.rglob("work"))
        async with await nats.connect(second.url) as client:
            assert (await client.jetstream().get_msg("work", 1)).data == b"kept"


async def test_a_nats_that_freezes_on_a_full_disk_is_restarted_once_there_is_room(
    tmp_path, monkeypatch, capsys
):
    folder, said = DataFolder(tmp_path), []

    def has_said(words):
        said.append(capsys.readouterr().err)
        return words in "".join(said)

    monkeypatch.setattr(servers, "_PROBE_SECONDS", 0.2)
    with Supervisor(folder) as supervisor:
        supervisor.start(server := NatsServer(folder))
        with monkeypatch.context() as disk:
            usage = shutil.disk_usage(tmp_path)._replace(free=0)
            disk.setattr(shutil, "disk_usage", lambda _: usage)
            os.kill(frozen := server.pid, signal.SIGSTOP)
            await until(lambda: has_said(f"the disk that holds {folder.path / 'nats'} is full"))
        assert has_said("nats runs, but JetStream has stopped answering, with its disk full")
        await until(lambda: server.pid != frozen)
        await until(server._lists_streams)


def test_mongodb_is_not_started_without_room_for_its_journal(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=200_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(SabarError, match="is full, and it needs 300 MB"):
        MongoServer(DataFolder(tmp_path)).launch()


async def test_nats_refuses_a_client_without_the_password(tmp_path):
    with started(NatsServer(DataFolder(tmp_path))) as server:
        client = nats.NATS()
        with pytest.raises(nats.errors.Error, match="Authorization Violation"):
            await client.connect(
                f"nats://127.0.0.1:{urlsplit(server.url).port}", allow_reconnect=False
            )
        await client.close()


def test_nats_listens_on_loopback_and_keeps_its_password_private(tmp_path):
    with started(NatsServer(DataFolder(tmp_path))) as server:
        address, process = urlsplit(server.url), psutil.Process(server.pid)
        listeners = [c.laddr for c in process.net_connections() if c.status == "LISTEN"]
        assert listeners == [("127.0.0.1", address.port)]
        assert address.password not in " ".join(process.cmdline())
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert {mode(file) for file in files if address.password in file.read_text()} == {0o600}


def test_nats_moves_when_its_port_has_been_taken(tmp_path):
    folder = DataFolder(tmp_path)
    with started(NatsServer(folder)) as holder:
        assert NatsServer(folder).url != holder.url


def test_mongo_keeps_journaled_writes_after_a_kill(tmp_path):
    with started(MongoServer(DataFolder(tmp_path))) as server:
        with pymongo.MongoClient(server.url, journal=True) as client:
            client.shop.orders.insert_one({"_id": "A-1"})
        server.kill()
        server.start()
        with pymongo.MongoClient(server.url) as client:
            assert client.shop.orders.find_one() == {"_id": "A-1"}


def test_mongo_starts_under_the_tunable_that_its_manual_advises(tmp_path, monkeypatch):
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.pthread.rseq=0:glibc.malloc.arena_max=2")
    with started(MongoServer(DataFolder(tmp_path))) as server:
        assert server.env["GLIBC_TUNABLES"] == "glibc.malloc.arena_max=2:glibc.pthread.rseq=1"
        with pymongo.MongoClient(server.url) as client:
            assert not client.admin.command("serverStatus")["tcmalloc"]["usingPerCPUCaches"]


@pytest.mark.parametrize("name", ["d", "long" * 40, "My data, é"], ids=["short", "long", "odd"])
def test_mongo_listens_only_on_a_private_socket(tmp_path_factory, name):
    path = tmp_path_factory.mktemp("m") / name
    with started(MongoServer(DataFolder(path))) as server:
        sockets = psutil.Process(server.pid).net_connections("all")
        assert {each.laddr for each in sockets if each.laddr} == {str(server.socket)}
        assert mode(server.socket.parent) == 0o700
        with pymongo.MongoClient(server.url) as client:
            cache = client.admin.command("serverStatus")["wiredTiger"]["cache"]
        assert cache["maximum bytes configured"] == 256 * 2**20
    assert MongoServer(DataFolder(path)).url == server.url
    assert not (path / "mongo" / "diagnostic.data").exists()


def test_mongo_refuses_a_socket_folder_that_others_can_enter(tmp_path):
    server = MongoServer(DataFolder(tmp_path / ("long" * 40)))
    server.socket.parent.mkdir()
    server.socket.parent.chmod(0o755)
    try:
        with pytest.raises(SabarError, match="not a private folder"):
            server.start()
    finally:
        server.stop()
