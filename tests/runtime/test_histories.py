"""The store of histories: what it gives back, and what erasing leaves, in a real MongoDB."""

import asyncio
import random
import re

import pytest

from sabar.contracts.conversations import Turn
from sabar.contracts.facts import PassStarted
from sabar.contracts.failures import SabarError, TooNew
from sabar.contracts.messages import Origin
from sabar.contracts.transcript import TextPart, UserMessage
from sabar.engine.machine.state import RunState
from sabar.runtime.security.decision_links import new_decision_token
from sabar.runtime.storage.database import Scoped
from sabar.runtime.storage.histories import Histories, writer
from tests.support.bare import ORG, Crash, crash_once

ORIGIN = Origin(
    workflow="flow",
    version=1,
    definition="d",
    trigger="chat",
    event={},
    traceparent="00-0-0-00",
    turn=Turn(conversation="c", number=2),
)


def said(number, padding=800):
    return UserMessage(parts=(TextPart(text=f"said-{number}.\né{'x' * padding}"),))


async def put_back(replica, org, facts, references):
    reader = replica.reader(org, references)
    return [await reader.put_back(at, fact) for at, fact in enumerate(facts)]


class Store:
    """Stores the history of a run's pass, given as the numbers of its messages."""

    def __init__(self, platform):
        self.database = platform.database
        self.table = platform.database.table("histories").unscoped
        self.replicas = [self.replica(), self.replica()]
        self.commits = {}

    def replica(self):
        return Histories(self.database)

    async def put(self, run, numbers, replica=0, org=ORG):
        history = tuple(map(said, numbers))
        fact = PassStarted(at=0, step="s", instructions="", message=said(0, 0), history=history)
        state = RunState(org, run, origin=ORIGIN)
        self.commits[run] = org, fact, *await self.replicas[replica].take_out(state, [fact])

    async def erase(self, *runs, replica=0):
        await self.replicas[replica].erase(ORG, runs)
        for run in runs:
            self.commits.pop(run, None)

    async def stored(self):
        found = await self.table.find().to_list(None)
        return sorted(map(int, re.findall(r"said-(\d+)", str(found))))

    async def check(self):
        """Every run has its history, on any replica, and nothing else is stored."""
        held = set()
        for org, fact, left, references in self.commits.values():
            for replica in (*self.replicas, self.replica()):
                assert await put_back(replica, org, left, references) == [fact]
            held.update(
                map(int, re.findall(r"said-(\d+)", str(fact.history)) if references else ())
            )
        assert set(await self.stored()) == held


@pytest.fixture
async def store(platform):
    made = Store(platform)
    await made.replica().prepare()
    return made


def before_call(monkeypatch, owner, method, work, skip=0):
    """Let other work happen just before a later call of an async method."""
    real, calls = getattr(owner, method), iter(range(skip + 1))

    async def interrupted(*arguments, **options):
        if next(calls) == skip:
            monkeypatch.setattr(owner, method, real)
            await work()
        return await real(*arguments, **options)

    monkeypatch.setattr(owner, method, interrupted)


@pytest.mark.parametrize("window", [3, 100])
async def test_each_message_is_stored_once_by_replicas_that_take_turns(store, window):
    for turn in range(2, 20):
        await store.put(f"r{turn}", range(max(turn - window, 0), turn), turn % 2)
    assert await store.stored() == list(range(19))
    assert {len(hold["spans"]) async for hold in store.table.find()} == {1}
    await store.check()


@pytest.mark.parametrize("seed", range(4))
async def test_what_is_stored_is_what_the_remaining_runs_saw(store, seed):
    dice, history, numbers = random.Random(seed), [], iter(range(1, 1000))
    for turn in range(25):
        at = dice.randrange(len(history) + 1)
        history = dice.choice(
            [history] * 5
            + [history[1:], history[at:], history[:at], history[:at] + history[at + 1 :]]
            + [[*history[:at], next(numbers), *history[at + 1 :]], history + history[at : at + 2]]
        ) + [next(numbers) for _ in range(dice.randrange(3))]
        erased = [run for run in store.commits if dice.random() < 0.15]
        await asyncio.gather(
            store.put(f"r{turn}", history, dice.randrange(2)),
            *[store.put(f"rival{turn}", [*history, next(numbers)], 1)] if turn % 4 == 3 else [],
            *(store.erase(run, replica=dice.randrange(2)) for run in erased),
        )
        await store.check()
    await store.erase(*store.commits)
    assert await store.table.count_documents({}) == 0


async def test_a_base_that_is_erased_while_a_list_is_written_is_not_relied_on(store, monkeypatch):
    await store.put("old", [1, 2, 3])
    inserts = store.replicas[0]._writer._inserts
    before_call(monkeypatch, inserts, "submit", lambda: store.erase("old", replica=1))
    await store.put("new", [2, 3, 4])
    assert await store.stored() == [2, 3, 4]
    await store.check()


@pytest.mark.parametrize("skip", range(3))
async def test_a_list_that_is_written_while_its_base_is_erased_is_whole(store, monkeypatch, skip):
    await store.put("old", [1, 2, 3])
    before_call(monkeypatch, Scoped, "update_all", lambda: store.put("new", [2, 3, 4], 1), skip)
    await store.erase("old")
    assert await store.stored() == [2, 3, 4]
    await store.check()


@pytest.mark.parametrize("skip", range(4))
async def test_an_erasure_that_crashed_is_finished_by_the_next(store, monkeypatch, skip):
    await store.put("first", [1, 2, 3])
    await store.put("second", [2, 3, 4, 5])
    await store.put("third", [3, 6])

    async def crash():
        raise Crash

    before_call(monkeypatch, Scoped, "update_all", crash, skip)
    with pytest.raises(Crash):
        await store.erase("first", "second")
    await store.erase("first", "second", replica=1)
    await store.check()
    assert await store.stored() == [3, 6]


async def test_what_a_crash_left_is_no_base_and_goes_with_its_run(store, monkeypatch):
    await store.put("old", [1, 2])
    inserts = store.replicas[0]._writer._inserts
    crash_once(monkeypatch, inserts, "submit", after=True)
    before_call(monkeypatch, inserts, "submit", lambda: store.erase("old", replica=1))
    with pytest.raises(Crash):
        await store.put("crashed", [1, 2, 3])
    await store.put("next", [1, 2, 3, 4])
    await store.erase("crashed")
    assert await store.stored() == [1, 2, 3, 4]
    await store.check()


async def test_a_page_that_was_erased_and_written_again_is_not_read_from_a_cache(store):
    await store.put("first", [1, 2])
    await store.put("deleted", [1, 2, 3])
    await store.check()
    await store.erase("deleted")
    await store.put("again", [1, 2, 4], 1)
    await store.put("next", [1, 2, 4, 5])
    assert await store.stored() == [1, 2, 4, 5]
    await store.check()


async def test_a_commit_that_is_tried_again_stores_nothing_more(store):
    await store.put("run", [1, 2])
    await store.put("run", [1, 2], 1)
    assert await store.table.count_documents({}) == 1


async def test_a_full_book_is_followed_by_another(store, monkeypatch):
    monkeypatch.setattr(writer, "_BOOK_PAGES", 3)
    for turn in range(2, 9):
        await store.put(f"r{turn}", range(turn))
    assert (await store.stored(), len(await store.table.distinct("books"))) == ([*range(8)], 3)
    await store.check()


async def test_organisations_share_nothing(store):
    await store.put("ours", [1, 2])
    await store.put("theirs", [1, 2], org="other")
    assert await store.stored() == [1, 1, 2, 2]
    with pytest.raises(SabarError, match="erased"):
        await put_back(store.replicas[0], "other", *store.commits["ours"][2:])
    await store.replicas[0].erase(ORG, ["theirs"])
    await store.check()


async def test_an_erased_history_is_not_read_from_a_cache(store):
    await store.put("run", [1, 2])
    _, _, left, references = store.commits["run"]
    await store.erase("run", replica=1)
    with pytest.raises(SabarError, match="erased"):
        await put_back(store.replicas[0], ORG, left, references)


async def test_a_short_history_or_one_too_large_for_a_page_stays_in_its_fact(store, monkeypatch):
    monkeypatch.setattr(writer, "_LARGEST_PAGE", 4000)
    await store.put("short", [1])
    await store.put("large", range(10))
    assert [left == [fact] for _, fact, left, _ in store.commits.values()] == [True, True]
    assert await store.stored() == []


async def test_a_decision_link_in_a_history_is_blanked(store):
    token = new_decision_token()
    await store.put("run", [1, f"2 {token}"])
    assert token not in str(await store.table.find().to_list(None))
    assert token not in str(await put_back(store.replicas[0], ORG, *store.commits["run"][2:]))


@pytest.mark.parametrize("later", [{"type": "hologram"}, {"path": ["dreams"]}])
async def test_a_reference_of_a_later_release_is_too_new(store, later):
    await store.put("run", [1, 2])
    _, _, left, (reference,) = store.commits["run"]
    with pytest.raises(TooNew):
        await put_back(store.replica(), ORG, left, [reference | later])
