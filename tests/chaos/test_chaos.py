"""The short form of `make chaos`."""

import asyncio
import io

import pytest
from pymongo import MongoClient, WriteConcern

from sabar.runtime.storage.backups import write_backup
from tests.chaos.cluster import Cluster
from tests.chaos.trial import trial_on
from tests.chaos.workloads.feed import Feed
from tests.chaos.workloads.reports import Reports
from tests.support.deployment import start

FAULTS = [
    "crash once commit appended",
    "crash once tool returned",
    "MongoDB's primary steps down",
    "poison messages",
    "NATS loses a node",
    "provider resets",
]
RATE = 3


async def without(cluster, safeguard, service):
    cluster.environment["CHAOS_WITHOUT"] = safeguard
    for process in cluster.replicas(service):
        process.kill()
    await asyncio.to_thread(start, *cluster.replicas(service))


def assert_backs_up_one_moment(cluster):
    """Here, as no other test has a replica set."""

    class Meddling(io.BytesIO):
        def write(self, content):
            # Once the first collection has been read.
            if self.tell() > 1000:
                table.insert_one({})
            return super().write(content)

    with MongoClient(cluster.mongo_url) as client:
        table = client.sabar.written_meanwhile.with_options(write_concern=WriteConcern("majority"))
        table.insert_one({})
        saved = write_backup(client.sabar, Meddling())["collections"][table.name]
        assert saved["count"] == 1 < table.count_documents({})


@pytest.mark.alone
@pytest.mark.timeout(600)
async def test_faults_and_a_rolling_restart_lose_nothing_until_a_safeguard_goes(tmp_path):
    with Cluster(tmp_path) as cluster:
        async with trial_on(cluster, seed=1, beside=(Reports, Feed)) as trial:
            await trial.inflict(FAULTS, runs=50, rate=RATE)
            rolled = map(cluster.replicas, ("trigger", "orchestrator", "model-gateway"))
            assert await trial.roll([first for first, _ in rolled], RATE) == []
            logs, found = await trial.verdict()
        assert found == []
        assert_backs_up_one_moment(cluster)
        assert len(logs["endings"]) >= 50
        assert logs["filed"]
        assert logs["feed_endings"]

        await without(cluster, "approval", "orchestrator")
        async with trial_on(cluster, seed=1) as trial:
            await trial.inflict([], runs=12, rate=3 * RATE)
            _, found = await trial.verdict()
        assert any("a gated tool ran without its approval" in each for each in found)
