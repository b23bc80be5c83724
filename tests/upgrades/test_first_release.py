"""For how long the first release's replicas are presumed to run."""

import time

from sabar.runtime.storage.first_release import FirstRelease
from sabar.runtime.storage.migrations import RECORD, TABLE, UPGRADED_AT
from sabar_orchestrator.main import build_driver
from tests.engine.simulation import start
from tests.support.bare import ORG, store_run
from tests.support.waiting import until


async def test_a_new_database_has_none(platform):
    assert not platform.first_release.may_be_running


async def test_they_are_presumed_gone_some_time_after_the_first_start_of_a_later_release(platform):
    records = platform.database.table(TABLE).unscoped
    await records.replace_one(RECORD, {"format": 1, "held_until": 0}, upsert=True)
    patient, hasty = (FirstRelease(platform.database, seconds) for seconds in (3600, 0.2))

    await patient.prepare()
    await hasty.prepare()
    await until(lambda: not hasty.may_be_running)
    await hasty.prepare()

    assert patient.may_be_running
    assert not hasty.may_be_running


async def test_an_upgrade_after_going_back_waits_for_them_again(platform):
    async def presumed_at_start():
        await (first := FirstRelease(platform.database, 3600)).prepare()
        return first.may_be_running

    records, commits = (platform.database.table(name).unscoped for name in (TABLE, "commits"))
    long_ago = {"format": 1, "held_until": 0, UPGRADED_AT: time.time() - 86400}
    await records.replace_one(RECORD, long_ago, upsert=True)
    await commits.insert_one({"_id": "run_z/000000001", "writer": "0123456789abcdef0"})
    await build_driver(platform).handle(await store_run(platform, {"start": start()}))
    assert not await presumed_at_start()

    await commits.insert_one({"_id": "run_0/000000001", "writer": "0123456789abcdef1"})
    await platform.log.seal(ORG, {"run_0": 1})
    assert await presumed_at_start()
