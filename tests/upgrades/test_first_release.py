"""For how long the first release's replicas are presumed to run."""

from sabar.runtime.storage.first_release import FirstRelease
from sabar.runtime.storage.migrations import RECORD, TABLE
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
