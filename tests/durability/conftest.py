import pytest

from tests.support.deployment import Deployment


@pytest.fixture
def deployment(tmp_path):
    """One of its own for each test, to break."""
    with Deployment(tmp_path) as own:
        own.all_in_one().start()
        yield own
