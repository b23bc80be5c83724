"""One Chromium for all the tests, and a page with its own cookies and storage for each."""

import asyncio

import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.support.browser import Browser
from tests.web.screens import launched, watched

expect.set_options(timeout=30_000)


@pytest.fixture
def _function_scoped_runner(_session_scoped_runner):
    """Replace pytest-asyncio's loop per test: Playwright works only in the loop that started it."""
    loop = _session_scoped_runner.get_loop()
    before = asyncio.all_tasks(loop)
    yield _session_scoped_runner
    for task in asyncio.all_tasks(loop) - before:
        task.cancel()


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def _shared_chromium():
    async with launched() as browser:
        yield browser


@pytest.fixture
async def chromium(_shared_chromium):
    yield _shared_chromium
    for context in _shared_chromium.contexts:
        await context.close()


@pytest.fixture
async def visitor(chromium, user):
    """A page of someone who is not signed in. A script error or an outside request fails it."""
    async with watched(chromium, user.url) as page:
        yield page


@pytest.fixture
async def _joined(user):
    """A new owner's address, and the cookies of the session that joining began."""
    async with Browser(user.url) as browser:
        email = (await browser.join(user, "owner"))["user"]["email"]
        return email, [*browser.cookies.jar]


@pytest.fixture
def member(_joined):
    """The e-mail address of an owner of `user`'s organisation."""
    return _joined[0]


@pytest.fixture
async def page(chromium, user, _joined):
    """That owner's page, signed in. Signing in anew would hash the password a second time."""
    async with watched(chromium, user.url) as page:
        await page.context.add_cookies([_for_playwright(cookie) for cookie in _joined[1]])
        yield page


def _for_playwright(cookie):
    return {
        **{key: getattr(cookie, key) for key in ("name", "value", "domain", "path")},
        "httpOnly": cookie.has_nonstandard_attr("HttpOnly"),
        "sameSite": cookie.get_nonstandard_attr("SameSite").title(),
    }
