"""Single sign-on is set for a whole installation, so these tests have a Sabar of their own."""

import pytest

from sabar.runtime.security.secrets import new_key
from tests.access.conftest import browser, open_browser
from tests.support.deployment import Deployment, start
from tests.support.oauth import identity_provider
from tests.support.sso import Company
from tests.support.user import ok

__all__ = ["browser", "open_browser"]


@pytest.fixture(scope="session")
def secrets_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("secrets")


@pytest.fixture(scope="session")
def deployment(tmp_path_factory, secrets_dir):
    """Every service, and a second replica of the API, which encrypts with another key."""
    old, new = new_key(), new_key()
    with Deployment(tmp_path_factory.mktemp("sso"), SABAR_SECRETS_DIR=str(secrets_dir)) as own:
        own.environment["SABAR_ENCRYPTION_KEYS"] = f"{old},{new}"
        first = own.all_in_one()
        own.environment |= {"SABAR_ENCRYPTION_KEYS": f"{new},{old}", "SABAR_PUBLIC_URL": first.url}
        start(first, own.service("api"))
        yield own


@pytest.fixture(scope="session")
def provider(tmp_path_factory):
    with identity_provider(tmp_path_factory.mktemp("identity")) as url:
        yield url


@pytest.fixture
async def registered(user, provider):
    """A company that has registered Sabar with its provider, and set nothing up yet."""
    yield await Company.register(user, provider)
    if ok(await user.admin.get("/platform/sso"))["settings"]:
        ok(await user.admin.put("/platform/sso/passwords", json={"enabled": True}))
        ok(await user.admin.delete("/platform/sso"))


@pytest.fixture
async def company(registered):
    await registered.set_up()
    return registered
