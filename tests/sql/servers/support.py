"""Choose a test's servers, and watch a call fail or stop."""

import pytest

from sabar.contracts.failures import Interrupted, SabarError
from tests.support.databases import MariaDbServer, MySqlServer, PostgresServer
from tests.support.waiting import until

SERVERS = {"postgres": PostgresServer, "mariadb": MariaDbServer, "mysql": MySqlServer}
TEN_BILLION = "FROM " + ", ".join(f"digits {alias}" for alias in "abcdefghij")


def only(*names):
    return pytest.mark.parametrize("server", names, indirect=True)


everywhere = only(*SERVERS)


async def failure(call, match=""):
    with pytest.raises(SabarError, match=match or None) as caught:
        await call
    return caught.value.failure, isinstance(caught.value, Interrupted)


async def under_way(server, text):
    """A statement also shows while it is prepared, and just after that nothing runs to cancel."""
    seen = []

    async def stays():
        seen.append(bool(await server.running(text)))
        return seen[-4:] == [True] * 4

    await until(stays)


async def stops(server, text):
    async def has_stopped():
        return not await server.running(text)

    await until(has_stopped)
