"""The ids that a poll remembers, and its back-off. No server is needed."""

import random

import pytest

from sabar.runtime.storage.polls import checkpoint
from sabar.runtime.storage.polls.checkpoint import Checkpoint
from sabar_tool_executor.polls.poller import retry_delay


@pytest.mark.parametrize("seed", range(10))
def test_an_item_starts_once_however_long_its_source_lists_it(seed, monkeypatch):
    """The source lists all that it holds, in any order, and a poll may stop after any item."""
    monkeypatch.setattr(checkpoint, "REMEMBERED_IDS", 20)
    rng, state, listed, started = random.Random(seed), Checkpoint("id"), [], []
    for step in range(300):
        listed = [item for item in listed if item not in started or rng.random() < 0.9]
        listed += [f"{step}.{n}" for n in range(rng.randint(0, 10 - len(listed)))]
        rng.shuffle(listed)
        new = [item for item in listed if not state.has_seen(item)]
        assert new == [item for item in listed if item not in started]
        done = new[: rng.randint(0, len(new))]
        started += done
        state = state.remembering(listed, done)
        assert len(state.seen) <= 20 * 16
    assert len(started) > 100


@pytest.mark.parametrize(
    ("every", "delays"),
    [(5, [5, 10, 20, 40, 300]), (60, [60, 120, 240, 300, 300]), (3600, [60, 120, 240, 480, 3600])],
)
def test_a_failing_poll_is_tried_less_and_less_often(every, delays):
    assert [retry_delay(every, failures, None) for failures in (1, 2, 3, 4, 9999)] == delays
    assert retry_delay(every, 1, 7200) == 7200
