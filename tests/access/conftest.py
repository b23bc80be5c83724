from contextlib import AsyncExitStack

import pytest

from tests.api.conftest import neighbour
from tests.support.browser import Browser

__all__ = ["neighbour"]


@pytest.fixture
async def open_browser(deployment):
    async with AsyncExitStack() as stack:
        yield lambda url=deployment.services[0].url: stack.enter_async_context(Browser(url))


@pytest.fixture
async def browser(open_browser):
    return await open_browser()
