import pytest

from sabar_orchestrator.main import build_driver


@pytest.fixture
def replica(platform):
    """Makes an orchestrator with an empty cache, as after a restart."""
    return lambda: build_driver(platform)
