"""Keep the overview's figures close behind the runs, so that reading them has little to add."""

import asyncio
import secrets
import time
from functools import partial

from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.storage.first_release import FirstRelease
from sabar.runtime.storage.summaries.rollups.spans import SLICE
from sabar.runtime.storage.summaries.rollups.store import Rollups, Subject

_REST = 20
"""After a pass, it rests at least this many times as long."""


async def keep_rollups(rollups: Rollups, first_release: FirstRelease) -> None:
    """While no run changes it writes nothing, as a write fails the backup of a lone MongoDB."""
    # Here, so that no service waits to start while a large collection is indexed.
    await retry_on_outage(rollups.prepare)
    since, was_upgrading, pause = time.time(), None, 0.0
    while True:
        if was_upgrading != first_release.may_be_running:
            was_upgrading = first_release.may_be_running
            for subject in await retry_on_outage(rollups.unknown_subjects):
                await retry_on_outage(partial(rollups.refresh, subject))
        # Replicas that start together must not do the same work at the same time.
        await asyncio.sleep(max(pause, SLICE) + secrets.randbelow(SLICE // 4))
        began = time.time()
        changed = await retry_on_outage(partial(rollups.changes.workflows, since))
        for subject in {Subject(org, name) for org, each in changed for name in (None, each)}:
            await retry_on_outage(partial(rollups.refresh, subject))
        since, pause = began, _REST * (time.time() - began)
