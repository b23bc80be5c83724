"""What one replica does with a message, request or signal that it does not know."""

import json
from typing import Literal

import pytest

from sabar.contracts.failures import TooNew
from sabar.contracts.messages import Answer, CancelRun, Message, Signal, StartRun
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.wiring import call_queues
from sabar.runtime.messaging.worker import MOST_DELIVERIES, MOST_OFFERS
from sabar_orchestrator import main
from sabar_orchestrator.parked_sweeper import ParkedSweeper
from tests.support.bare import ORG, purge_queue, queue_depth, queued, running, store_run
from tests.support.flows import one_step
from tests.support.waiting import until

FETCH = one_step(type="http", url="http://127.0.0.1:1/")


class PauseRun(Signal):
    kind: Literal["pause_run"] = "pause_run"


class Question(Message):
    about: Literal["models"]


class LaterQuestion(Message):
    about: Literal["models", "voices"]


def worker(platform, kind, handle):
    return call_queues(platform).worker(Queue.MODELS, kind, handle, None).run


async def test_a_large_message_outlasts_many_refusals_and_a_lost_queue(platform):
    refused, handled = [], []

    async def refuse(_, delivery):
        refused.append(delivery.count)
        raise TooNew("unknown_block", "It is not installed")

    async def note(message, delivery):
        handled.append((len(message.id), delivery.repeated))

    async def resend():
        await platform.database.table("parked_messages").unscoped.update_many(
            {}, {"$set": {"due": 0}}
        )
        await ParkedSweeper(
            platform.parked, platform.signals, platform.bus, platform.settings
        ).sweep()
        return await queue_depth(platform, Queue.MODELS)

    async def is_parked():
        return not await queue_depth(platform, Queue.MODELS)

    async def left_nothing():
        files = platform.database.table("blobs.files").unscoped
        bodies = await files.count_documents({"metadata.purpose": "value"})
        return not (bodies or await platform.parked.count())

    await platform.bus.send(Queue.MODELS, CancelRun(org=ORG, run="run_1", id="x" * 300_000))
    async with running(worker(platform, CancelRun, refuse)):
        while await until(is_parked) and len(refused) <= MOST_DELIVERIES:
            await resend()
    assert max(refused) == MOST_OFFERS
    await until(resend)
    await purge_queue(platform, Queue.MODELS)
    await until(resend)
    async with running(worker(platform, CancelRun, note)):
        await until(left_nothing)
    assert (handled, await queued(platform, Queue.RESULTS)) == ([(300_000, True)], [])


async def test_an_unknown_signal_holds_up_no_other_and_is_dropped_with_its_run(platform):
    platform.settings.upgrade_wait_seconds = 0.1
    paused, cancelled = await store_run(platform, FETCH), await store_run(platform, FETCH)
    await platform.signals.keep(PauseRun(org=ORG, run=paused.run, id="1"))
    await platform.signals.keep(CancelRun(org=ORG, run=cancelled.run, id="2"))

    async def endings():
        states = [await platform.log.load(ORG, each.run) for each in (paused, cancelled)]
        kept = await platform.signals.any_for(ORG, paused.run)
        return not kept and all(state.ended for state in states) and states

    async with running(*main.build(platform).loops):
        first, second = await until(endings)
    assert (first.failure.code, second.status) == ("newer_format", "cancelled")


async def test_a_request_finds_the_replica_that_knows_it(platform, monkeypatch):
    monkeypatch.setattr("sabar.runtime.messaging.bus._MOST_ASKS", 60)
    bus, subject = platform.bus, "sabar.ask.test"

    async def answer(_):
        return Answer()

    async def ask(about):
        return await bus.ask(subject, LaterQuestion(about=about), Answer, 5)

    async with running(lambda: bus.answer(subject, Question, answer)):
        await until(lambda: ask("models"))
        with pytest.raises(TooNew, match="'about'"):
            await ask("voices")
        async with running(lambda: bus.answer(subject, LaterQuestion, answer)):
            assert [await ask("voices") for _ in range(10)] == [Answer()] * 10


async def test_a_field_that_a_later_trigger_gave_a_run_reaches_its_log(platform):
    start = (await store_run(platform, FETCH)).model_dump()
    start["origin"]["priority"] = 7
    await main.build_driver(platform).handle(StartRun.model_validate(start))
    commit = await platform.database.table("commits").unscoped.find_one()
    assert json.loads(commit["facts"])[0]["origin"]["priority"] == 7
