"""A history is read through a cache, and is still what the stores hold at that moment."""

from itertools import pairwise

import pytest

from sabar.contracts.conversations import HistorySource, Turn
from sabar.contracts.messages import Origin, StartRun
from sabar.contracts.transcript import TextPart, UserMessage
from sabar.runtime.storage.memories import Memories, TurnAddress
from tests.support.bare import ORG, Crash, crash_once

ROOM = 100_000
LATER = Turn(conversation="c", number=9999)
ORIGIN = Origin(
    workflow="flow", version=1, definition="d", trigger="chat", event={}, traceparent="00-0-0-00"
)


def asked(messages):
    return [each.text for each in messages if each.role == "user"]


def source(window=1000):
    return HistorySource(memory="notes", key="c", window=window)


class Memory:
    """Another replica writes it."""

    def __init__(self, platform):
        self.reader, self.writer = platform.memories, Memories(platform.database, platform.blobs)

    async def add(self, run, text, **options):
        turn = (UserMessage(parts=(TextPart(text=text),)),)
        await self.writer.remember(ORG, TurnAddress(run, "s", "flow", source()), turn, **options)

    async def erase(self, run):
        await self.writer.erase_runs(ORG, [run])

    async def read(self, window=1000, room=ROOM, org=ORG):
        return asked(await self.reader.recall(org, "flow", source(window), room))


class Conversation:
    def __init__(self, platform):
        self.platform, self.runs = platform, platform.database.table("runs").unscoped

    async def add(self, run, text):
        origin = ORIGIN.model_copy(update={"event": {"body": text}})
        await self.platform.conversations.store_turn(StartRun(org=ORG, run=run, origin=origin), "c")
        await self.runs.update_one({"_id": run}, {"$set": {"status": "succeeded", "seq": 2}})

    async def erase(self, run):
        await self.platform.summaries.erasure.leave_markers(ORG, [run])

    async def read(self, window=1000, room=ROOM, org=ORG):
        transcript = self.platform.conversations.transcript
        return asked(await transcript(org, "flow", LATER, window, room, "helper"))


@pytest.fixture(params=[Memory, Conversation])
def history(request, platform):
    return request.param(platform)


async def test_a_turn_reads_only_the_turns_that_are_new(history, platform, monkeypatch):
    texts, unpacked, unpack = [f"text {n}" for n in range(61)], [], platform.blobs.unpack
    for n, text in enumerate(texts[:-1]):
        await history.add(f"r{n}", text)
    assert await history.read() == texts[:-1]
    await history.add("last", texts[-1])
    monkeypatch.setattr(platform.blobs, "unpack", lambda *a: unpacked.append(a) or unpack(*a))
    assert (await history.read(), len(unpacked)) == (texts, 1)
    assert await history.read(org="other") == []


async def test_an_erased_turn_is_gone_at_once_even_if_another_takes_its_place(history):
    for text in "abc":
        await history.add(text, text)
    assert await history.read() == list("abc")
    await history.erase("a")
    await history.erase("c")
    await history.add("d", "d")
    assert await history.read() == list("bd")


async def test_a_history_over_its_room_is_cut_in_steps(history):
    starts = []
    for n in range(80):
        await history.add(f"r{n}", f"{n:1000}")
        read = [int(text) for text in await history.read(room=40_000)]
        assert read == list(range(read[0], n + 1))
        assert min(n + 1, 25) <= len(read) <= 40
        starts.append(read[0])
    assert sum(one != other for one, other in pairwise(starts)) <= 12


async def test_a_memorys_window_is_exact_and_a_conversations_is_cut_in_steps(history):
    lengths = set()
    for n in range(30):
        await history.add(f"r{n}", str(n))
        lengths.add(len(await history.read(window=16)) if n >= 15 else 16)
    assert lengths == {16} if isinstance(history, Memory) else {16} < lengths <= {*range(12, 17)}


async def test_a_remembered_turn_that_is_replaced_annotated_or_cleared_is_read_again(platform):
    memory = Memory(platform)
    await memory.add("r", "waiting", until_after=1)
    assert await memory.read() == ["waiting"]
    await memory.add("r", "whole")
    assert await memory.read() == ["whole"]
    await memory.writer.annotate(ORG, "r", ["s"], "[It failed.]")
    assert (await memory.reader.recall(ORG, "flow", source(), ROOM))[-1].text == "[It failed.]"
    await memory.writer.erase(ORG, "flow", "notes", None)
    assert await memory.read() == []


async def test_a_conversations_turn_that_is_amended_or_retried_is_read_again(platform):
    chat = Conversation(platform)
    await chat.add("r", "voice note")
    assert await chat.read() == ["voice note"]
    await platform.conversations.amend_turn(ORG, "r", "its words", [], answered=None)
    assert await chat.read() == ["its words"]
    await chat.runs.update_one({"_id": "r"}, {"$set": {"seq": 5, "reply": '"an answer"'}})
    history = await platform.conversations.transcript(ORG, "flow", LATER, 10, ROOM, "helper")
    assert [each.text for each in history] == ["its words", "an answer"]


async def test_a_turn_whose_erasing_stopped_halfway_does_not_fail_the_next(platform, monkeypatch):
    chat = Conversation(platform)
    await chat.add("large", "x" * 300_000)
    await chat.add("small", "kept")
    await chat.runs.update_many({}, {"$set": {"ended_at": 1}})
    crash_once(monkeypatch, platform.summaries.erasure, "leave_markers")
    with pytest.raises(Crash):
        await platform.erasure_requests.delete_run(ORG, "large")
    listed = await platform.conversations.turns(ORG, "flow", "c", None, 10)
    assert await chat.read() == [turn.message for turn in listed.items] == ["kept"]
