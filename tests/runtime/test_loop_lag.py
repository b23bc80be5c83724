import asyncio
import signal

import structlog
from prometheus_client import REGISTRY
from structlog.testing import capture_logs

from sabar.runtime.hosting import loop_lag
from tests.support.waiting import until


async def test_a_held_loop_is_measured_and_its_run_is_named(monkeypatch):
    async def handler():
        structlog.contextvars.bind_contextvars(run_id="run_slow", queue="starts")
        for _ in range(3):
            signal.pause()

    def beats():
        return REGISTRY.get_sample_value("sabar_event_loop_lag_seconds_count")

    monkeypatch.setattr(loop_lag, "_LONG_SECONDS", 0.1)
    monkeypatch.setattr(loop_lag, "_QUIET_SECONDS", 0)
    usual, before = signal.getsignal(signal.SIGALRM), beats()
    with capture_logs() as lines:
        watch = asyncio.create_task(loop_lag.LoopLag().run())
        await until(lambda: beats() > before)
        await asyncio.create_task(handler())
        [line] = await until(lambda: [each for each in lines if each["run_id"] == "run_slow"])
    watch.cancel()
    await asyncio.wait([watch])
    signal.signal(signal.SIGALRM, usual)
    assert (line["event"], line["queue"]) == ("the event loop was held", "starts")
    assert REGISTRY.get_sample_value("sabar_event_loop_lag_seconds_sum") >= line["seconds"] - 0.01
