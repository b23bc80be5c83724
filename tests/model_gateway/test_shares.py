from contextlib import ExitStack, suppress

import pytest

from sabar.contracts.failures import THROTTLED, SabarError
from sabar_model_gateway.connection_slots import ConnectionSlots


def fill(shares, held, connection):
    taken = 0
    with suppress(SabarError):
        while True:
            held.enter_context(shares.slot("acme", connection))
            taken += 1
    return taken


def test_hung_connections_leave_slots_for_another_and_get_theirs_back():
    shares = ConnectionSlots(512)
    with ExitStack() as held:
        assert [fill(shares, held, name) for name in ("a", "b")] == [439, 63]
        with pytest.raises(SabarError) as refused, shares.slot("acme", "a"):
            pass
        assert (refused.value.failure.code, refused.value.failure.retryable) == (THROTTLED, True)
        assert fill(shares, held, "healthy") == 9
    with ExitStack() as held:
        assert fill(shares, held, "b") == 439
