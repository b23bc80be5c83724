"""Poll triggers, with each poll made by hand on a bare platform."""

import asyncio
import time
from typing import Annotated

import pytest

from sabar.runtime.storage.polls import cursors
from sabar.runtime.storage.polls.cursors import PollCursors
from sabar.runtime.storage.polls.timers import poll_statuses
from sabar.sdk import Batch, ConnectionOf, Event, PollTrigger, SabarError
from sabar_api.wiring import drafts
from sabar_tool_executor.main import action_contexts, poller
from tests.support.bare import ORG, bare_platform, crash_once
from tests.trigger.plugins import publish, stored_events

FEED = {"type": "feed"}
PAGE = 3


class Feed(PollTrigger):
    """Reads a list in pages. An item's id is its place, so two lists share ids."""

    folder: str = "inbox"
    label: str = ""
    connection: Annotated[str | None, ConnectionOf(("http",))] = None

    def source_key(self):
        return self.folder

    async def poll(self, cursor, context):
        return await Feed.world.read(self.folder, cursor or 0, context)


class World:
    def __init__(self, platform):
        self.platform = platform
        self.folders = {"inbox": [], "spam": []}
        self.cursors = []
        self._reported = 0

    async def read(self, folder, cursor, _):
        self.cursors.append(cursor)
        items = self.folders[folder]
        events = [Event(item, str(at)) for at, item in enumerate(items)][cursor : cursor + PAGE]
        end = cursor + len(events)
        return Batch(events, end, more=end < len(items))

    def poller(self):
        return poller(self.platform, action_contexts(self.platform))

    async def make_due(self):
        change = {"$set": {"published.polls.$[].due": 1}}
        await self.platform.workflows.table.of(ORG).update_all({}, change)

    async def poll(self, *items, folder="inbox"):
        """Adds items, polls until nothing is due, and gives the inputs of the new runs."""
        self.folders[folder] += items
        await self.make_due()
        replica = self.poller()
        while lease := await replica.claim():
            await replica.serve(lease)
        bodies = [event["body"] for event in await stored_events(self.platform)]
        new, self._reported = bodies[self._reported :], len(bodies)
        return new

    async def erase_runs(self):
        await self.platform.database.table("runs").of(ORG).delete({})
        self._reported = 0

    async def status(self, node="mail", later=0):
        workflow = await self.platform.workflows.get(ORG, "flow")
        return poll_statuses(workflow, time.time() + later)[node]

    async def checkpoints(self):
        return await self.platform.database.table("poll_cursors").of(ORG).count({})


@pytest.fixture
async def world(servers, monkeypatch):
    limits = {"max_backlog_runs": 20, "max_value_bytes": 100_000, "max_file_bytes": 10}
    async with bare_platform(servers, **limits) as platform:
        monkeypatch.setitem(platform.catalog, "feed", Feed)
        monkeypatch.setattr(Feed, "world", World(platform), raising=False)
        await publish(platform, mail=FEED)
        Feed.world.folders["inbox"] += ["old"] * 4
        assert await Feed.world.poll() == []
        yield Feed.world


async def test_only_the_very_first_poll_skips_what_is_there(world):
    assert await world.poll(*"abcd") == list("abcd")
    await publish(world.platform, mail=FEED | {"label": "edited", "every": "1h"})
    assert await world.poll("e") == ["e"]
    await publish(world.platform, start={"type": "manual"})
    assert await world.poll("f") == []
    await publish(world.platform, renamed=FEED)
    assert await world.poll("g") == ["f", "g"]
    await publish(world.platform, renamed=FEED, mail=FEED)
    assert (await world.poll(), await world.poll("h")) == ([], ["h", "h"])


def restarts(warnings):
    return [each.node for each in warnings if "another source" in each.message]


async def test_another_source_starts_afresh_and_says_so_and_the_old_one_keeps_its_place(world):
    spam = FEED | {"folder": "spam"}
    assert restarts(await publish(world.platform, mail=FEED, added=spam)) == []
    assert restarts(await publish(world.platform, renamed=spam)) == ["renamed"]
    assert restarts(await publish(world.platform, mail=spam)) == ["mail"]
    assert await world.poll("old", folder="spam") == []
    assert await world.poll("same id as an old one", folder="spam") == ["same id as an old one"]
    assert (await world.status()).restarted
    assert restarts(await publish(world.platform, mail=FEED)) == []
    assert (await world.poll("a"), (await world.status()).restarted) == (["a"], False)


async def test_a_connection_at_a_new_address_keeps_its_place(world):
    connections = world.platform.connections
    await connections.create(ORG, "api", "http", {"base_url": "https://a"})
    assert restarts(await publish(world.platform, mail=FEED | {"connection": "api"})) == ["mail"]
    assert (await world.poll(), await world.poll("a")) == ([], ["a"])
    for change, moved in (({"username": "me"}, False), ({"base_url": "https://b"}, True)):
        await connections.change(ORG, "api", change)
        connections.cache.clear()
        assert await world.poll("b") == ["b"]
        assert bool((await world.status()).moved_at) == moved


async def test_a_crash_before_the_cursor_moves_repeats_no_run(world, monkeypatch):
    crash_once(monkeypatch, PollCursors, "save")
    assert await world.poll("a", "b") == ["a", "b"]
    assert await world.poll("c") == ["c"]
    assert world.cursors[-2:] == [4, 4]


async def test_seen_ids_outlast_their_runs(world):
    async def everything(*_):
        return Batch([Event(item, item) for item in world.folders["spam"]])

    world.read = everything
    assert await world.poll("a", "b", folder="spam") == ["a", "b"]
    await world.erase_runs()
    assert await world.poll("c", folder="spam") == ["c"]


async def test_a_poller_that_was_overtaken_cannot_move_the_cursor(world):
    read, reading, resume = world.read, asyncio.Event(), asyncio.Event()

    async def slowly(*arguments):
        batch, world.read = await read(*arguments), read
        reading.set()
        await resume.wait()
        return batch

    world.read, stale = slowly, world.poller()
    world.folders["inbox"].append("a")
    await world.make_due()
    serving = asyncio.create_task(stale.serve(await stale.claim()))
    await reading.wait()
    assert await world.poller().claim() is None
    assert await world.poll("b", "c") == ["a", "b", "c"]
    resume.set()
    await serving
    assert (await world.poll(), world.cursors[-1]) == ([], 7)


async def test_a_bad_item_is_reported_once_and_holds_up_no_other(world):
    async def mixed(_, __, context):
        small, large = [await context.files.save("f", "text/plain", b"x" * n) for n in (10, 11)]
        events = [
            Event("x" * 100_000, "long"),
            Event(object(), "odd"),
            Event(1, "good", {}, [small]),
        ]
        return Batch([*events, Event(2, "heavy", {}, [large])], unreadable={"torn": "No header"})

    world.read = mixed
    assert (await world.poll(), await world.poll()) == ([1], [])
    status = await world.status()
    assert [item.id for item in status.skipped] == ["torn", "heavy", "odd", "long"]
    assert (status.error, "SABAR_MAX_FILE_BYTES" in status.skipped[1].reason) == (None, True)


async def test_a_poll_that_fails_says_why_and_holds_the_cursor(world):
    await publish(world.platform, mail=FEED | {"timeout": 0.05})
    read, faults = (
        world.read,
        {
            "down": SabarError("down", "The server is down"),
            "block_error": Batch([Event("no id")], 99),
            "limit_exceeded": Batch([Event(0, str(n)) for n in range(10_001)], 99),
            "too_large": Batch(cursor="x" * 70_000),
            "timeout": None,
        },
    )
    for failures, (code, fault) in enumerate(faults.items(), 1):

        async def faulty(*_, fault=fault):
            if isinstance(fault, Exception):
                raise fault
            return fault or await asyncio.Event().wait()

        world.read = faulty
        assert await world.poll(code) == []
        status = await world.status()
        assert (status.error.code, status.failures) == (code, failures)
    assert (status.next_at - status.last_polled_at).total_seconds() == pytest.approx(300)
    world.read = read
    assert await world.poll() == list(faults)
    assert ((await world.status()).error, (await world.status()).failures) == (None, 0)


async def test_a_full_backlog_holds_the_cursor(world):
    assert await world.poll(*range(25)) == list(range(20))
    assert (await world.status()).error.code == "backlog_full"
    await world.erase_runs()
    world.platform.backlogs._counts.clear()
    assert await world.poll() == list(range(20, 25))


async def test_a_replica_that_lacks_a_block_leaves_the_poll_to_another(world, monkeypatch):
    catalog = world.platform.catalog
    monkeypatch.setitem(catalog, "newer", catalog["manual"])
    await publish(world.platform, mail=FEED, other={"type": "newer"})
    for lacking in ("feed", "newer"):
        with monkeypatch.context() as older:
            older.delitem(catalog, lacking)
            assert await world.poll(lacking) == []
        status = await world.status()
        assert (status.failures, status.error.code) == (0, "not_polled")
    assert await world.poll() == ["feed", "newer"]


async def test_checkpoints_are_bounded_and_go_with_the_workflow(world, monkeypatch):
    monkeypatch.setattr(cursors, "UNUSED_KEPT", 1)
    for folder in "abc":
        world.folders[folder] = []
        await publish(world.platform, mail=FEED, other=FEED | {"folder": folder})
        assert await world.poll(folder) == [folder]
    assert await world.checkpoints() == 3
    await drafts(world.platform).delete(ORG, "flow")
    assert await world.checkpoints() == 0
