"""A workflow that charges and then ships, a shop that refuses `/broken`, and bulk jobs."""

from collections import Counter

from aiohttp import web

from tests.support.user import ok
from tests.support.waiting import until


def post(path, **keys):
    return {
        "type": "http",
        "connection": "shop",
        "method": "POST",
        "url": path,
        "body": "{input}",
    } | keys


def orders(ship="/ship", **keys):
    return {
        "start": {"type": "manual", "next": "charge"},
        "charge": post("/charge", next="ship"),
        "ship": post(ship, **keys),
    }


def refuse_broken(received):
    return web.Response(status=404) if received.path == "/broken" else {"ok": True}


def writes(shop):
    """Count the requests that the shop accepted, by path and body."""
    accepted = (each for each in shop.received if each.path != "/broken")
    return Counter((each.path, each.body.decode().strip('"')) for each in accepted)


async def failed_runs(author, shop, count, nodes=None, name="flow"):
    shop.answer = refuse_broken
    await author.publish(nodes or orders("/broken"), name)
    runs = [await author.run(f"o{number}", name) for number in range(count)]
    assert {run["status"] for run in runs} == {"failed"}, runs
    return [run["id"] for run in runs]


async def retry_latest(author, run):
    return await author.api.post(f"/runs/{run}/retry", json={"latest": True})


async def mended(author, run):
    """Retry a run on the published version, and give its replacement once that has ended."""
    return await author.ended(ok(await retry_latest(author, run))["id"])


async def bulk(author, action="retry", headers=None, **fields):
    body = {"action": action, "filter": {"workflow": "flow"}} | fields
    return await author.api.post("/runs/bulk", json=body, headers=headers)


async def job_when(author, job, holds):
    async def read():
        found = ok(await author.api.get(f"/bulk-jobs/{job['id']}"))
        return holds(found) and found

    return await until(read)


async def settled(author, job):
    """Wait until a job has ended, and so have the runs that it retried."""
    return await job_when(
        author, job, lambda job: job["ended_at"] and set(job["outcomes"]) <= {"succeeded", "failed"}
    )
