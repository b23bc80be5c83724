"""What a real NATS or MongoDB refuses for good is no outage."""

import asyncio
import os
import re
import signal
from functools import partial
from types import SimpleNamespace

import pytest
from nats.js.api import StreamConfig
from pymongo import WriteConcern
from pymongo.errors import OperationFailure

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.servers import NatsServer
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import CancelRun
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting import host, supervisor
from sabar.runtime.hosting.outages import is_outage, refusal_of
from sabar.runtime.hosting.platform import Platform, Service
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.hosting.web import health
from sabar.runtime.hosting.wiring import call_queues
from sabar.runtime.messaging import link
from sabar.runtime.storage.batching import Batcher
from sabar.runtime.storage.database import Table
from sabar_orchestrator import main
from tests.support.bare import ORG, running, store_run
from tests.support.flows import one_step
from tests.support.waiting import until

USERS = """
listen: "{address}"
max_payload: 16384
authorization {{ users: [
  {{ user: sabar, password: "{password}"
     permissions: {{ publish: {{ deny: sabar.work.results }} }} }}
] }}
"""


@pytest.fixture
def strict_nats(tmp_path_factory):
    """Takes only small messages, and no results."""
    folder = DataFolder(tmp_path_factory.mktemp("strict"))
    server = NatsServer(folder)
    password, address = re.fullmatch(r"nats://sabar:(.+)@(.+)", server.url).groups()
    folder.write("nats/nats.conf", USERS.format(address=address, password=password))
    server.start()
    yield server
    server.kill()


@pytest.fixture
async def elsewhere(platform, strict_nats):
    """Makes a process with the same database and other settings."""
    made = []

    def make(**settings):
        made.append(Platform(Settings(**platform.settings.model_dump() | settings)))
        return made[-1]

    yield make
    for each in made:
        await each.close()


async def error_of(attempt):
    [error] = await asyncio.gather(attempt, return_exceptions=True)
    return error


async def test_each_refusal_is_named_without_the_data(platform):
    client, rows = platform.bus.client, platform.database.table("rows").unscoped
    await rows.database.create_collection("rows", validator={"private": {"$exists": False}})
    unsatisfiable = rows.with_options(write_concern=WriteConcern(w=3))
    stream = partial(StreamConfig, name="OTHER")
    attempts = {
        "maximum payload": client.publish("a", b"x" * 2_000_000),
        "invalid subject": client.publish("", b""),
        "subjects overlap": client.jetstream().add_stream(stream(subjects=["sabar.work.*"])),
        "replicas > 1": client.jetstream().add_stream(stream(num_replicas=3)),
        "DocumentTooLarge": rows.insert_one({"text": "x" * 17_000_000}),
        "121": Table(rows).insert_each([{"private": "a secret"}]),
        "MongoDB refused": Table(unsatisfiable).insert_each([{}]),
    }
    for cause, attempt in attempts.items():
        error = await error_of(attempt)
        assert not is_outage(error), cause
        assert (cause in refusal_of(error), "secret" in refusal_of(error)) == (True, False), error


async def test_a_refused_write_fails_none_of_those_that_share_its_batch(platform):
    inserts = Batcher(platform.database.table("rows").insert_each)
    documents = [{"_id": 1}, {"text": "x" * 17_000_000}, {"_id": 1}, {"_id": [2]}, {"_id": 3}]
    results = await asyncio.gather(*map(inserts.submit, documents), return_exceptions=True)
    shown = [
        each if isinstance(each, bool) else bool(refusal_of(each)) and "no" for each in results
    ]
    assert shown == [True, "no", False, "no", True]


async def test_a_run_whose_call_nats_refuses_fails_with_the_cause(platform):
    jetstream = platform.bus.client.jetstream()
    config = (await jetstream.stream_info(Queue.NETWORK.stream)).config
    await jetstream.update_stream(config, max_msg_size=100)
    start = await store_run(platform, one_step(type="http", url="http://127.0.0.1:1/"))
    await platform.bus.send(Queue.STARTS, start)

    async def failure():
        return (await platform.log.load(ORG, start.run)).failure

    async with running(*main.build(platform).loops):
        assert "NATS refused a request (message size exceeds" in (await until(failure)).message


async def test_a_cursor_that_mongodb_has_lost_fails_no_run(platform):
    """As after a restart or an election between two batches."""
    rows, tries, read = platform.database.table("rows").unscoped, [], []
    await rows.insert_many([{} for _ in range(5)])

    async def handle(message, _):
        cursor = rows.find().batch_size(2)
        tries.append(await anext(cursor))
        if len(tries) == 1:
            await rows.database.command("killCursors", "rows", cursors=[cursor.cursor_id])
        read.extend([each async for each in cursor])

    async def is_handled():
        return not (await platform.bus.depth(Queue.MODELS))[0]

    await platform.bus.send(Queue.MODELS, CancelRun(org=ORG, run="run_1", id="x"))
    async with running(call_queues(platform).worker(Queue.MODELS, CancelRun, handle, None).run):
        await until(is_handled)
    assert (len(tries), len(read), (await platform.bus.depth(Queue.RESULTS))[0]) == (2, 4, 0)


@pytest.mark.parametrize("code", [133, 202, 211, 384, 462, 14031])
def test_a_mongodb_that_is_cut_off_overloaded_or_full_is_waited_for(code):
    assert is_outage(OperationFailure("", code))


async def test_a_worker_that_may_not_answer_calls_once_and_reports_through_mongodb(
    platform, elsewhere, strict_nats, monkeypatch
):
    monkeypatch.setattr(link, "CONFIRM_SECONDS", 1)
    denied, calls = elsewhere(nats_url=strict_nats.url), []
    await denied.bus.connect()

    async def answer(message, _):
        calls.append(len(message.id))
        await call_queues(denied).send_result(message)

    await denied.bus.send(Queue.MODELS, CancelRun(org=ORG, run="run_1", id="x" * 20_000))
    async with running(call_queues(denied).worker(Queue.MODELS, CancelRun, answer, None).run):
        reason = await until(lambda: platform.parked.reason(ORG, "run_1"))
    assert ("violation: sabar.work.results" in reason.message, calls) == (True, [20_000])


async def test_a_service_that_a_server_turns_away_stops_and_says_why(
    servers, elsewhere, strict_nats
):
    wrong = strict_nats.url.replace("sabar:", "sabar:wrong")
    stranger = servers.mongo.url.replace("://", "://nobody:wrong@")
    for settings, cause in (
        ({"nats_url": wrong}, "NATS refused a request .authorization violation"),
        ({"nats_url": strict_nats.url, "nats_replicas": 3}, "replicas > 1"),
        ({"mongo_url": stranger}, "MongoDB refused a request .AuthenticationFailed"),
    ):
        with pytest.raises(SabarError, match=cause):
            await host._work(elsewhere(**settings), [Service()])


async def test_a_service_that_nats_cuts_off_for_good_stops_and_says_why(elsewhere, strict_nats):
    service = elsewhere(nats_url=strict_nats.url)
    work = asyncio.create_task(host._work(service, [Service()]))
    await until(lambda: service.ready)
    config = strict_nats.command[2]
    config.write_text(config.read_text().replace("user: sabar", "user: another"))
    os.kill(strict_nats.pid, signal.SIGHUP)
    with pytest.raises(SabarError, match="NATS refused"):
        await asyncio.wait_for(work, 30)


async def test_a_loop_that_keeps_failing_shows_in_readiness_and_ends_no_other(
    elsewhere, monkeypatch
):
    monkeypatch.setattr(supervisor, "FIRST_PAUSE_SECONDS", 0.001)
    service, ended = elsewhere(), []

    async def faulty():
        raise KeyError

    async def sound():
        try:
            await asyncio.Future()
        finally:
            ended.append(sound)

    request = SimpleNamespace(app=SimpleNamespace(state=SimpleNamespace(platform=service)))
    async with running(lambda: host._work(service, [Service(loops=[faulty, sound])])):
        await until(supervisor.failing_loops)
        with pytest.raises(SabarError, match="faulty' keeps failing"):
            await health.ready(request)
        assert (await health.ready(request, serving=True), ended) == ({"status": "ok"}, [])
