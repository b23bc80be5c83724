"""What each format stored opens and resumes. Never regenerate a folder of formats/."""

import asyncio
import json

import pytest
from pymongo import MongoClient

from sabar.contracts.base import FORMAT
from sabar.contracts.failures import SabarError
from sabar.runtime.storage.migrations import MIGRATIONS, migrate
from tests.cli.terminal import Terminal
from tests.operations.estate import FORMATS, check, script
from tests.support.deployment import Deployment
from tests.support.user import User


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
async def test_a_stored_installation_opens_and_resumes(tmp_path, model, shop, number):
    facts = json.loads((FORMATS / str(number) / "facts.json").read_text())
    model.script, model.key = script, facts["model_key"]
    with Deployment(tmp_path, SABAR_ENCRYPTION_KEYS=facts["encryption_key"]) as empty:
        terminal = Terminal(tmp_path, **empty.environment)
        assert "warning" not in (await terminal("restore", FORMATS / f"{number}/backup.zip")).err
        # Not through the API, which drops the secret of a connection that moves.
        with MongoClient(empty.mongo.url) as client:
            for name, url in (("openai", model.base_url("responses")), ("shop", shop.url)):
                moved = {"$set": {"base_url": url}}
                assert client.sabar.connections.update_one({"name": name}, moved).matched_count
        (worker := empty.all_in_one()).start()
        async with User(worker.url, empty.admin_key, org="acme") as user:
            await check(user, model, shop, facts)


def test_each_later_format_has_its_migration():
    assert sorted(MIGRATIONS) == list(range(2, FORMAT + 1))


async def test_replicas_do_each_step_once_in_order_and_take_over_after_a_crash(platform):
    done, hung = [], asyncio.Event()

    async def second(_):
        await asyncio.sleep(1.5)  # Longer than the lease.
        done.append(2)

    async def third(_):
        done.append(3)
        if not hung.is_set():
            hung.set()
            await asyncio.Future()

    def replica():
        return asyncio.create_task(migrate(platform.database, 1, {2: second, 3: third}))

    crashing = [replica(), replica()]
    await hung.wait()
    for each in crashing:
        each.cancel()
    await asyncio.gather(replica(), replica())
    assert done == [2, 3, 3]
    with pytest.raises(SabarError, match="is in format 3, and this release of Sabar reads up to 1"):
        await migrate(platform.database, 1, {})
