import pytest

from tests.support.deployment import Deployment


@pytest.fixture
def deployment(tmp_path):
    """A deployment for this test alone, which it may break."""
    with Deployment(tmp_path) as own:
        own.all_in_one().start()
        yield own
