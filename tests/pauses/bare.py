"""Workflows on a platform with no service, whose messages a test delivers by hand."""

import json

from sabar.contracts.access import SYSTEM
from sabar.contracts.subjects import Queue
from sabar.runtime.runs.start import RunRequest
from sabar.runtime.storage.pauses import pauses_in
from sabar.runtime.storage.summaries import new_run_id
from sabar_api.wiring import drafts
from sabar_orchestrator.admission import Admission
from sabar_orchestrator.main import build_driver
from tests.support.bare import ORG, purge_queue, queued
from tests.support.user import workflow


async def pause(platform, name="flow"):
    assert await platform.pauses.begin(ORG, name, SYSTEM, None)
    platform.pauses.cache.clear()


async def resume(platform, name="flow", *, latest=True):
    document = await platform.workflows.get(ORG, name)
    assert await platform.pauses.end(document, pauses_in(document).current, latest=latest)
    platform.pauses.cache.clear()


async def publish(platform, nodes, name="flow"):
    await drafts(platform).save(ORG, name, json.dumps(workflow(nodes, name)))
    await drafts(platform).publish(ORG, name)


async def request_for(platform, value=None, name="flow", **fields):
    release = await platform.workflows.release(await platform.workflows.get(ORG, name))
    return RunRequest(release, new_run_id(), "start", {"body": value}, **fields)


async def accept(platform, value=None, name="flow", **fields):
    """Store a run of the published version, and give its id."""
    request = await request_for(platform, value, name, **fields)
    await platform.starter.start("api", request)
    return request.run


async def take(platform, queue):
    messages = await queued(platform, queue)
    await purge_queue(platform, queue)
    return messages


async def deliver(platform):
    """Give the orchestrator all that waits for it, each message to a replica that is new."""
    while messages := await take(platform, Queue.STARTS) + await take(platform, Queue.RESULTS):
        for message in messages:
            await build_driver(platform).handle(message)


async def admit(platform, cap=100):
    """Serve every backlog once, as an orchestrator does that has heard no hint."""
    admission = Admission(platform.summaries, build_driver(platform), platform.bus, cap)
    counts = [
        await admission.admit(each) for each in await platform.summaries.scheduling.backlogs()
    ]
    await deliver(platform)
    return sum(counts)
