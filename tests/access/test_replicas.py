"""What must hold between two replicas of the API, even when NATS carries no hint."""

import asyncio

import pytest

from sabar.runtime.storage.cache import FRESH_SECONDS
from tests.api.test_access import bearer
from tests.support.browser import PASSWORD, Browser, new_address, token_of
from tests.support.deployment import Deployment, start
from tests.support.user import User, ok, refusal
from tests.support.waiting import until


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    limits = {"SABAR_SIGN_IN_ATTEMPTS": "2", "SABAR_SIGN_IN_WINDOW_SECONDS": "8"}
    with Deployment(tmp_path_factory.mktemp("pair"), **limits) as deployment:
        start(deployment.service("api"), deployment.service("api"))
        deployment.nats.kill()
        yield deployment


@pytest.fixture
async def user(pair):
    async with User(pair.services[0].url, pair.admin_key) as member:
        yield member


@pytest.fixture
async def browsers(pair):
    """One browser's cookies, at each replica."""
    async with Browser(pair.services[0].url) as one, Browser(pair.services[1].url) as two:
        two.cookies.jar = one.cookies.jar
        yield one, two


async def test_the_set_up_link_makes_one_administrator(user, browsers):
    replaced, token = [token_of(ok(await user.admin.post("/setup-link"))) for _ in range(2)]

    def set_up(browser, token):
        given = {"token": token, "email": new_address(), "password": PASSWORD}
        return browser.post("/auth/setup", json=given)

    assert refusal(await set_up(browsers[0], replaced)) == (410, "invalid_link")
    answers = await asyncio.gather(*(set_up(each, token) for each in browsers))
    assert sorted(each.status_code for each in answers) == [200, 410]
    session = ok(await browsers[1].get("/auth/session"))
    assert (session["org"], session["role"]) == ("default", "platform_admin")
    assert refusal(await user.admin.post("/setup-link")) == (409, "already_exists")


async def test_a_revocation_reaches_the_other_replica(user, browsers):
    one, two = browsers
    await one.join(user, "viewer")
    issued = ok(await user.api.post("/keys", json={"name": "k"}))
    credentials = bearer(issued["key"]), {"Cookie": f"sabar_session={one.cookies['sabar_session']}"}
    for headers in credentials:
        ok(await two.get("/me", headers=headers))
    ok(await user.api.delete(f"/keys/{issued['id']}"))
    ok(await one.post("/auth/sign-out"))
    await asyncio.sleep(FRESH_SECONDS)
    for headers in credentials:
        assert refusal(await two.get("/me", headers=headers)) == (401, "unauthenticated")


async def test_guesses_are_counted_over_replicas_until_the_window_ends(user, browsers):
    one, two = browsers
    email = (await one.join(user, "viewer"))["user"]["email"]
    guesses = await asyncio.gather(*(each.sign_in(email, "wrong") for each in (one, two, one, two)))
    assert sorted(each.status_code for each in guesses) == [401, 401, 429, 429]

    async def signs_in():
        return (await two.sign_in(email)).is_success

    await until(signs_in)
