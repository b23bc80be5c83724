import pytest

from sabar_orchestrator.driver import Driver


@pytest.fixture
def replica(platform):
    """Makes an orchestrator with an empty cache, as after a restart."""
    return lambda: Driver(platform, platform.telemetry.tracer("orchestrator"))
