import pytest

from sabar.contracts.failures import TooNew
from sabar_api import wiring
from tests.support.bare import ORG, store_run


async def test_a_run_just_started_is_shown_though_its_log_is_too_new(platform, monkeypatch):
    async def too_new(*_):
        raise TooNew("unknown_fact", "A later release wrote it")

    run = (await store_run(platform, {"start": {"type": "manual"}})).run
    monkeypatch.setattr(platform.log, "catch_up", too_new)
    reader = wiring.run_reader(platform)
    with pytest.raises(TooNew):
        await reader.view(ORG, run)

    await platform.waiter.wait_for(ORG, run, 5)
    view = await reader.view_after_start(ORG, run)
    assert (view.id, view.ended_at) == (run, None)
