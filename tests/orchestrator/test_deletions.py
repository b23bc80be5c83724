"""What outlives a deletion: late messages, a crash halfway, and definitions under retention."""

import json
import time

import pytest
from pymongo import MongoClient

from sabar.contracts.failures import Failure
from sabar.contracts.messages import CancelRun, FailRun, RunAction
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.wiring import call_queues
from sabar.runtime.messaging.call_server import CallServer
from sabar.runtime.messaging.worker import Delivery
from sabar.runtime.runs.erasure.workflows import GRACE_SECONDS
from sabar_api import wiring
from sabar_orchestrator import main
from sabar_orchestrator.late_messages import drop_if_erased
from sabar_orchestrator.main import build_retention_sweeper
from tests.orchestrator.test_erasing import age, holding
from tests.support.bare import ORG, Crash, crash_once, queue_depth, queued, running, store_run
from tests.support.flows import one_step
from tests.support.user import workflow
from tests.support.waiting import until

ECHO = one_step(type="transform", value="{input}")
DAY = 86400


def fetching(method):
    return one_step(type="http", method=method, url="http://127.0.0.1:1/pay")


@pytest.fixture
def stored(platform, servers):
    with MongoClient(servers.mongo.url) as client:
        yield client[platform.settings.mongo_database]


class Executor(CallServer):
    """Notes the calls that it would make."""

    def __init__(self, platform):
        self.platform = platform
        super().__init__(
            call_queues(platform), platform.telemetry.tracer("test"), Queue.NETWORK, RunAction
        )
        self.performed = []

    def describe(self, command):
        return "call", {}

    def writes(self, command):
        return command.action.writes

    async def perform(self, command):
        self.performed.append(command.run)
        return command.finished()

    async def returns(self):
        async def is_idle():
            return not await queue_depth(self.platform, Queue.NETWORK)

        async with running(self.worker.run):
            await until(is_idle)


async def erase_for_good(platform, driver, stored, run):
    await driver.handle(CancelRun(org=ORG, run=run, id="1"))
    await platform.erasure_requests.delete_run(ORG, run)
    stored.runs.update_one({"_id": run}, {"$set": {"erase_at": 0}})
    await platform.eraser.erase_due()
    assert holding(stored, run) == set()


async def test_a_call_that_outwaits_its_erased_run_is_not_made(platform, replica, stored):
    driver = replica()
    erased, kept = [await store_run(platform, fetching("POST")) for _ in range(2)]
    for start in (erased, kept):
        await driver.handle(start)
    await erase_for_good(platform, driver, stored, erased.run)
    await (executor := Executor(platform)).returns()
    assert executor.performed == [kept.run]


async def test_nor_is_it_made_for_a_later_run_with_the_same_id(platform, replica, stored):
    start = await store_run(platform, fetching("POST"))
    await replica().handle(start)
    await erase_for_good(platform, replica(), stored, start.run)
    await replica().handle(start)
    *_, call = await queued(platform, Queue.NETWORK)
    earlier = call.model_copy(update={"sent_at": call.sent_at - 3600})
    assert [await platform.log.is_closed(each) for each in (earlier, call)] == [True, False]
    stored.commits.update_many({}, {"$unset": {"began": ""}})  # As the first release wrote them.
    assert not await platform.log.is_closed(call)


async def test_a_late_start_or_ending_begins_no_log(platform, replica, stored):
    erased, kept = [await store_run(platform, ECHO) for _ in range(2)]
    await erase_for_good(platform, replica(), stored, erased.run)
    late = Delivery(1, time.time() - 3600)
    for start, dropped in ((erased, True), (kept, False)):
        cancel = CancelRun(org=ORG, run=start.run, id=start.run)
        await platform.signals.keep(cancel)
        fail = FailRun(org=ORG, run=start.run, failure=Failure(code="dead_letter", message="No"))
        for message in (start, cancel, fail):
            assert (
                await drop_if_erased(platform.summaries, platform.signals, message, late) == dropped
            )
    assert stored.signals.distinct("run") == [kept.run]
    assert await drop_if_erased(
        platform.summaries, platform.signals, erased.model_copy(update={"run": kept.run}), late
    )


async def publish(platform, nodes=ECHO, name="flow"):
    await wiring.drafts(platform).save(ORG, name, json.dumps(workflow(nodes, name)))
    return (await wiring.drafts(platform).publish(ORG, name))[0]


async def all_ended(stored):
    await until(lambda: not stored.runs.count_documents({"ended_at": None}))
    return set(stored.runs.distinct("status"))


async def test_an_orchestrator_finishes_a_deletion_that_crashed(platform, stored, monkeypatch):
    await publish(platform)
    crash_once(monkeypatch, platform.tombstones, "add", after=True)
    with pytest.raises(Crash):
        await wiring.drafts(platform).delete(ORG, "flow")
    # A trigger that had not heard of the deletion, too.
    for _ in range(3):
        await store_run(platform, fetching("POST"), bulk=True)
    stored.tombstones.update_many({}, {"$set": {"due": 0}})
    async with running(*main.build(platform).loops, (executor := Executor(platform)).worker.run):
        assert await all_ended(stored) == {"cancelled"}
        await until(lambda: not stored.workflows.count_documents({}))
    assert executor.performed == []


async def test_a_save_finishes_it_too_and_the_sweeper_spares_the_new_workflow(
    platform, stored, monkeypatch
):
    await publish(platform)
    crash_once(monkeypatch, platform.tombstones, "add", after=True)
    with pytest.raises(Crash):
        await wiring.drafts(platform).delete(ORG, "flow")
    assert (await publish(platform))["generation"] == 1
    stored.documents.insert_one({"org": ORG, "workflow": "flow", "file": "new"})
    stored.tombstones.update_many({}, {"$set": {"due": 0, "deleted_at": 0}})
    assert await platform.workflow_deleter.advance_due()
    assert (stored.workflows.count_documents({}), stored.documents.count_documents({})) == (1, 1)
    assert "due" not in stored.tombstones.find_one()


async def test_only_the_api_announces_a_deletion(platform, stored, monkeypatch):
    """No other NATS user in `deploy/nats-users.conf` may."""
    announced = []

    async def announce():
        announced.append(stored.workflows.distinct("name"))

    _, crashed = [await publish(platform, name=name) for name in ("flow", "crashed")]
    monkeypatch.setattr(platform.caches, "announce_change", announce)
    await wiring.drafts(platform).delete(ORG, "flow")
    await platform.tombstones.add(crashed, lease=0)
    assert await platform.workflow_deleter.advance_due()
    assert (announced, stored.workflows.count_documents({})) == ([["crashed"]], 0)


async def test_a_run_at_work_has_a_minute(platform, replica, stored):
    await publish(platform)
    await replica().handle(await store_run(platform, fetching("GET")))
    await wiring.drafts(platform).delete(ORG, "flow")
    assert stored.signals.count_documents({}) == 0
    stored.tombstones.update_many({}, {"$inc": {"deleted_at": -GRACE_SECONDS}, "$set": {"due": 0}})
    async with running(*main.build(platform).loops):
        assert await all_ended(stored) == {"cancelled"}


def days_pass(stored, days):
    for table, field in (("versions", "published_at"), ("versions", "deleted_at")):
        stored[table].update_many({field: {"$exists": True}}, {"$inc": {field: -days * DAY}})
    stored.definitions.update_many({"used_at": {"$gt": 0}}, {"$inc": {"used_at": -days * DAY}})


async def sweep(platform):
    await platform.retentions.set(ORG, 30)
    while await build_retention_sweeper(platform).sweep_expired():
        pass


def saying(word):
    return one_step(type="transform", value=word)


@pytest.mark.parametrize("released", [False, True])
async def test_retention_erases_a_deleted_workflow_once_its_runs_have_gone(
    platform, replica, stored, released
):
    await publish(platform, saying("emu"), "other")
    await publish(platform, saying("wombat"))
    await replica().handle(await store_run(platform, saying("wombat, as a draft")))
    days_pass(stored, 100)
    if released:
        stored.workflows.delete_one({"name": "flow"})
        stored.versions.update_many({}, {"$unset": {"generation": ""}})
        added = dict.fromkeys(("name", "generation", "used_at"), "")
        stored.definitions.update_many({}, {"$unset": added})
    else:
        await wiring.drafts(platform).delete(ORG, "flow")
    days_pass(stored, 31)
    await sweep(platform)
    assert (stored.versions.count_documents({}), stored.definitions.count_documents({})) == (2, 3)
    age(stored, ORG, 31)
    await sweep(platform)
    assert holding(stored, "wombat") == set()
    assert holding(stored, "emu") == {"workflows", "versions", "definitions"}


async def test_retention_counts_from_the_deletion_and_spares_what_is_still_used(platform, stored):
    digests = [
        (await publish(platform, saying(word)))["published"]["definition"]
        for word in ("wombat", "evaluated", "published again")
    ]
    stored.evaluations.insert_one({"org": ORG, "workflow": "flow", "definition": digests[1]})
    days_pass(stored, 100)
    await wiring.drafts(platform).delete(ORG, "flow")
    await publish(platform, saying("published again"))
    await sweep(platform)
    assert stored.versions.distinct("version") == [1, 2, 3, 4]
    days_pass(stored, 31)
    await sweep(platform)
    assert stored.versions.distinct("version") == [4]
    assert set(stored.definitions.distinct("_id")) == {f"{ORG}/{each}" for each in digests[1:]}
