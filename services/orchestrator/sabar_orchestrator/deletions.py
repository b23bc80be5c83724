"""Finish deleting workflows: cancel their last runs, and resume after a crash."""

import asyncio

from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.runs.erasure.workflows import WorkflowDeleter


async def finish_deletions(deleter: WorkflowDeleter, pause: float) -> None:
    while True:
        if not await retry_on_outage(deleter.advance_due):
            await asyncio.sleep(pause)
