"""What a long conversation stores, and that each turn's log still has what its model was shown."""

import json
import random

import pytest
from pymongo import MongoClient

from sabar.contracts.facts import PassScreened, PassStarted
from sabar.contracts.transcript import TextPart, UserMessage
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.storage.first_release import FirstRelease
from tests.orchestrator.test_erasing import ECHO, holding
from tests.support.bare import ORG, Crash, crash_once, store_run
from tests.support.long_chats import CASES, LongChat, stored_bytes
from tests.support.user import ok
from tests.support.waiting import until


@pytest.fixture
def database(deployment):
    with MongoClient(deployment.mongo.url) as client:
        yield client.sabar


@pytest.fixture
async def logged(deployment, author):
    """Reads a run's last history out of its log, in a process that has cached nothing."""
    platform = Platform(Settings(nats_url=deployment.nats.url, mongo_url=deployment.mongo.url))

    async def read(run):
        facts = [fact async for each in platform.log.read(author.org, run) for fact in each.facts]
        passes = [fact for fact in facts if isinstance(fact, PassStarted | PassScreened)]
        history = [fact.history for fact in passes if fact.history is not None][-1]
        return [(message.role, message.text) for message in history]

    yield read
    await platform.close()


async def chat_of(author, model, case, length=1000):
    return await LongChat.publish(author, model, case, random.Random(author.org), length)


@pytest.mark.parametrize("case", CASES)
async def test_a_late_turn_stores_no_more_than_an_early_one(author, model, database, logged, case):
    chat, sizes = await chat_of(author, model, case), []
    for turns in (2, 3, 7, 3):
        await chat.talk(turns)
        await author.ended(chat.runs[-1])
        sizes.append(stored_bytes(database, org=author.org).total())
    assert sizes[3] - sizes[2] < 1.25 * (sizes[1] - sizes[0])
    assert await logged(chat.runs[-1]) == chat.prompt[:-1]
    assert chat.moved == 0


async def test_a_large_history_from_a_client_leaves_no_copy_in_its_start(author, model, database):
    chat = await chat_of(author, model, "v1", length=10)
    chat.messages += [{"role": role, "content": "é" * 70_000} for role in ("user", "assistant")]
    await chat.talk(3)
    await until(lambda: not database["blobs.files"].count_documents({"metadata.org": author.org}))
    assert stored_bytes(database, org=author.org).total() < 350_000


@pytest.mark.parametrize("case", ["plain", "memory", "mask", "v1"])
async def test_a_message_goes_with_the_last_run_that_saw_it(author, model, database, logged, case):
    chat = await chat_of(author, model, case)
    await chat.talk(4)
    saw, first = chat.prompt[:-1], chat.messages[1]["content"][:200]
    for run in chat.runs[:2]:
        ok(await author.api.delete(f"/runs/{run}"))
    del chat.messages[:4]
    await chat.talk(1)
    assert (len(chat.prompt), await logged(chat.runs[3])) == (5, saw)
    assert holding(database, first) == {"histories"}

    for run in chat.runs[2:4]:
        ok(await author.api.delete(f"/runs/{run}"))
    assert holding(database, first) == set()
    assert await logged(chat.runs[4]) == chat.prompt[:-1]


async def test_a_cleared_memory_and_an_erased_source_change_no_log(author, model, database, logged):
    chat = await chat_of(author, model, "memory")
    await chat.talk(6)
    saw, before = chat.prompt[:-1], stored_bytes(database, org=author.org)["histories"]
    body = {"from_node": "helper", "wait": True}
    fork = ok(await author.api.post(f"/runs/{chat.runs[-1]}/fork", json=body))
    assert (fork["status"], chat.prompt[:-1]) == ("succeeded", saw)
    assert stored_bytes(database, org=author.org)["histories"] < before + 1500

    ok(await author.api.delete("/workflows/flow/memories/notes"))
    assert await logged(chat.runs[-1]) == saw
    for run in chat.runs:
        ok(await author.api.delete(f"/runs/{run}"))
    assert await logged(fork["id"]) == saw
    ok(await author.api.delete("/workflows/flow/conversations/long"))
    assert database.histories.count_documents({"org": author.org}) == 0


async def client_run(platform):
    """A run whose caller sent a history, stored and not yet begun."""
    start = await store_run(platform, ECHO)
    history = (UserMessage(parts=(TextPart(text="wombat " * 500),)),)
    origin = start.origin.model_copy(update={"history": history})
    return start.model_copy(update={"origin": origin})


async def test_a_start_that_comes_again_after_erasing_leaves_no_history(platform, replica):
    await platform.log.histories.prepare()
    start, histories = await client_run(platform), platform.database.table("histories").unscoped
    await replica().handle(start)
    assert await histories.count_documents({}) == 1
    await platform.erasure_requests.delete_run(ORG, start.run)
    await replica().handle(start)
    assert await histories.count_documents({}) == 0


async def test_a_crash_before_the_commit_stores_the_history_once(platform, replica, monkeypatch):
    start = await client_run(platform)
    crash_once(monkeypatch, platform.log._inserts, "submit")
    with pytest.raises(Crash):
        await replica().handle(start)
    await replica().handle(start)
    assert (await platform.log.load(ORG, start.run)).origin == start.origin
    assert await platform.database.table("histories").unscoped.count_documents({}) == 1


@pytest.mark.parametrize("first_release", [True, False])
async def test_the_first_release_reads_a_whole_history_or_none(
    platform, replica, monkeypatch, first_release
):
    monkeypatch.setattr(FirstRelease, "may_be_running", first_release)
    start = await client_run(platform)
    await replica().handle(start)
    first = json.loads((await platform.database.table("commits").unscoped.find_one())["facts"])[0]
    expected = ("run_started", True) if first_release else ("histories", False)
    assert (first["kind"], "wombat" in str(first)) == expected
