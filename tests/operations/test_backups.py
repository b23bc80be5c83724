import asyncio
import io
import shutil

import pytest
from pymongo import MongoClient

from sabar.contracts.failures import SabarError
from sabar.runtime.storage import backups
from sabar.runtime.storage.migrations import migrate
from tests.cli.terminal import Terminal
from tests.operations.estate import FORMATS
from tests.support.approvals import awaited, decide, pending, refund_then_report, refunds
from tests.support.bare import Crash
from tests.support.up import SabarUp
from tests.support.user import User, ok

STORED = (FORMATS / "1" / "backup.zip").read_bytes()


async def test_a_backup_restored_into_an_empty_installation_resumes_a_waiting_run(
    tmp_path, model, shop
):
    model.script, terminal = refund_then_report, Terminal(tmp_path)
    with SabarUp(tmp_path) as old:
        async with User(old.url, old.admin_key, org="acme") as user:
            await user.connect_model(model)
            await user.connect("shop", "http", base_url=shop.url)
            await user.publish(refunds())
            await awaited(user, run := (await user.start("Refund me"))["id"])
        assert "Stop it" in (await terminal("backup", "all.zip", status=1)).err
    assert "workflows: 1, runs: 1" in (await terminal("backup", "all.zip")).out
    assert (tmp_path / "all.zip").stat().st_mode & 0o077 == 0

    new = SabarUp(tmp_path / "new")
    assert "need the key" in (await terminal("restore", "all.zip", "--data", new.data)).err
    shutil.copy(old.data / "encryption.key", new.data)
    await asyncio.to_thread(shutil.rmtree, old.data)
    with new:
        async with User(new.url, new.admin_key, org="acme") as user:
            ok(await decide(user, await pending(user, run)))
            assert (await user.ended(run))["status"] == "succeeded"
    assert (shop.paths, len(model.requests)) == (["/refunds/30"], 2)


@pytest.fixture
def database(servers, platform):
    with MongoClient(servers.mongo.url) as client:
        yield client[platform.settings.mongo_database]


def restore(database, content=STORED):
    backups.restore_backup(database, file := io.BytesIO(content), backups.read_manifest(file))


@pytest.mark.parametrize(
    "content", [b"", STORED[:-200], STORED[:300] + b"?" * 9 + STORED[309:]], ids=len
)
def test_a_damaged_file_changes_nothing(database, content):
    with pytest.raises(SabarError, match="not a whole backup"):
        restore(database, content)
    assert database.list_collection_names() == []


async def test_a_restore_that_was_cut_off_holds_services_back_and_can_be_repeated(
    database, platform, monkeypatch
):
    def crash(archive, name):
        if name == "runs":
            raise Crash
        return whole(archive, name)

    whole = backups._batches
    # As a first start leaves it.
    for name in ("organisations", "keys", "links", "audit", "audit"):
        database[name].insert_one({})
    with monkeypatch.context() as patch, pytest.raises(Crash):  # noqa: PT012
        patch.setattr(backups, "_batches", crash)
        restore(database)
    with pytest.raises(SabarError, match="has not finished"):
        await migrate(platform.database, 1)
    restore(database)
    await migrate(platform.database, 1)
    with pytest.raises(SabarError, match="Restore into an empty one"):
        restore(database)
    again = backups.write_backup(database, io.BytesIO())["collections"]
    assert again == backups.read_manifest(io.BytesIO(STORED))["collections"]


def test_a_lone_server_that_changes_meanwhile_is_refused(database):
    class Meddling(io.BytesIO):
        def write(self, content):
            database.audit.insert_one({})
            return super().write(content)

    restore(database)
    with pytest.raises(SabarError, match="changed during the backup"):
        backups.write_backup(database, Meddling())
