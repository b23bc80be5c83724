import pytest

from tests.support.user import User


@pytest.fixture
async def neighbour(deployment):
    """A member of another organisation."""
    async with User(deployment.services[0].url, deployment.admin_key) as member:
        yield member
