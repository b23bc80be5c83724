"""Deliver mail while Sabar is killed and started again, and count the runs of each mail."""

import asyncio
from collections import Counter
from functools import partial

from pymongo import MongoClient

from tests.support.dovecot import first_poll, mail
from tests.support.user import User, ok
from tests.support.waiting import until

_NODES = {
    "mail": {"type": "email_trigger", "connection": "inbox", "every": 1, "next": "note"},
    "note": {"type": "transform", "expression": '{event.text} + " " + {event.attachments.0.name}'},
}


async def runs_through_restarts(deployment, inbox, count, seconds=60):
    """Give the number of runs with each output, and how many runs there were at each SIGKILL.

    Each kill comes as soon as the first runs of a burst are stored. More mail arrives after it.
    """
    with MongoClient(deployment.mongo.url) as client:
        stored = partial(client.sabar.runs.count_documents, {})
        return await _run(deployment, inbox, count, seconds, stored)


async def _run(deployment, inbox, count, seconds, stored):
    sabar, at_kills = deployment.all_in_one(), []
    await asyncio.to_thread(sabar.start)
    async with User(sabar.url, deployment.admin_key) as user:
        await user.connect("inbox", "imap", **inbox.fields)
        await user.publish(_NODES)
        await first_poll(user)

        async def deliver(start, end):
            for number in range(int(count * start), int(count * end)):
                message = mail(f"m{number}", {f"{number}.pdf": b"%PDF"})
                await asyncio.to_thread(inbox.deliver, message)

        async def all_ended():
            runs = await _all_runs(user)
            return len(runs) >= count and all(run["ended_at"] for run in runs)

        for start in (0, 0.5):
            burst = asyncio.create_task(deliver(start, start + 0.4))
            await until(lambda start=start: stored() > count * (start + 0.05), seconds)
            sabar.kill()
            at_kills.append(stored())
            await burst
            await deliver(start + 0.4, start + 0.5)
            await asyncio.to_thread(sabar.start)
        await until(all_ended, seconds)
        # A mail that was read twice would have its second run before this poll.
        before = await _last_poll(user)
        await until(lambda: _has_polled_since(user, before))
        runs = [await user.get(run["id"]) for run in await _all_runs(user)]
    return Counter(run["last_output"] for run in runs), at_kills


def one_each(count):
    return Counter(f"m{number} {number}.pdf" for number in range(count))


async def _all_runs(user):
    runs, page = [], {}
    while True:
        found = ok(await user.api.get("/runs", params={"limit": 500} | page))
        runs += found["items"]
        if not found["next"]:
            return runs
        page = {"cursor": found["next"]}


async def _last_poll(user):
    return ok(await user.api.get("/workflows/flow"))["polls"]["mail"]["last_polled_at"]


async def _has_polled_since(user, before):
    return await _last_poll(user) != before
