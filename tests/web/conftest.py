import pytest
from playwright.async_api import expect

from tests.support.browser import PASSWORD, Browser
from tests.web.screens import launched, watched

expect.set_options(timeout=30_000)


@pytest.fixture
async def chromium():
    async with launched() as browser:
        yield browser


@pytest.fixture
async def visitor(chromium, user):
    """A page of someone who is not signed in. A script error or an outside request fails it."""
    async with watched(chromium, user.url) as page:
        yield page


@pytest.fixture
async def member(user):
    """The e-mail address of an owner of `user`'s organisation."""
    async with Browser(user.url) as browser:
        return (await browser.join(user, "owner"))["user"]["email"]


@pytest.fixture
async def page(chromium, user, member):
    """That owner's page, signed in."""
    async with watched(chromium, user.url) as page:
        given = {"email": member, "password": PASSWORD}
        assert (await page.request.post("/api/v1/auth/sign-in", data=given)).ok
        yield page
