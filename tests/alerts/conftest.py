import pytest_asyncio

from sabar.runtime.security.secrets import new_key
from tests.alerts.rig import Rig
from tests.support.bare import bare_platform


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def indexed(servers):
    """A platform that a file's tests share, as making its indexes takes longer than they do."""
    async with bare_platform(servers, encryption_keys=new_key()) as platform:
        await platform.summaries.prepare()
        await platform.alerts.prepare()
        yield platform


@pytest_asyncio.fixture(loop_scope="module")
async def rig(indexed):
    return Rig(indexed)
