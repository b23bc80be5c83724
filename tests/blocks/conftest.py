import pytest

from tests.support.flows import one_step


@pytest.fixture
def call(user, shop):
    """Runs one `http` step against the shop."""

    async def run(value=None, *, secret=None, base="", username=None, **settings):
        address = shop.url + base
        await user.connect("shop", "http", base_url=address, secret=secret, username=username)
        await user.publish(
            one_step(**{"type": "http", "connection": "shop", "url": "/"} | settings)
        )
        return await user.run(value)

    return run
