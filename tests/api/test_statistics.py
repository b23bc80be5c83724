import time
from types import SimpleNamespace

import pytest

from sabar.contracts.failures import SabarError
from sabar.runtime.storage import database
from sabar.runtime.storage.summaries import order_at
from sabar_api.statistics import get_statistics
from tests.support.bare import ORG


async def test_a_period_too_large_to_add_up_is_no_outage(platform, monkeypatch):
    now = time.time()
    run = {"org": ORG, "order": order_at(now), "created_at": now, "ended_at": now + 1}
    await platform.database.table("runs").unjournaled.insert_many(dict(run) for _ in range(20_000))
    monkeypatch.setattr(database, "_GROUP_MS", 1)
    with pytest.raises(SabarError, match="last month has too many runs") as refusal:
        await get_statistics(platform.summaries, SimpleNamespace(org=ORG), "month")
    assert refusal.value.failure.code == "limit_exceeded"
