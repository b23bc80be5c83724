"""The SQL blocks against real PostgreSQL, MariaDB and MySQL.

The tests are in `servers/`. Parallel workers take whole files, so gathering them here starts each
server once.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.sql.servers.connecting import *  # noqa: F403
from tests.sql.servers.limits import *  # noqa: F403
from tests.sql.servers.reading import *  # noqa: F403
from tests.sql.servers.support import SERVERS
from tests.sql.servers.values import *  # noqa: F403
from tests.sql.servers.writing import *  # noqa: F403
from tests.sql.support import Client

pytestmark = pytest.mark.integration

SCHEMA = [
    "CREATE TABLE customers (id int PRIMARY KEY, name varchar(10) NOT NULL, token varchar(20))",
    """CREATE TABLE orders (id bigint PRIMARY KEY, customer int, total decimal(30,10), day date,
    paid boolean, FOREIGN KEY (customer) REFERENCES customers (id))""",
    "CREATE TABLE salaries (name varchar(10), amount int)",
    "CREATE TABLE digits (n int)",
    "INSERT INTO customers VALUES (1, 'Awa', 'abc'), (2, 'O''Neil', 'def')",
    "INSERT INTO salaries VALUES ('Awa', 9)",
    "INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)",
]


@pytest.fixture(scope="module")
def databases(tmp_path_factory):
    """They start side by side, as MySQL alone takes seconds."""
    path = tmp_path_factory.mktemp("databases")

    def start(kind):
        server = stack.enter_context(kind(path))
        asyncio.run(server.ask(*SCHEMA))
        return server

    # The threads outlast the servers, which die with the thread that started them.
    with ThreadPoolExecutor(3) as threads, ExitStack() as stack:
        yield dict(zip(SERVERS, threads.map(start, SERVERS.values()), strict=True))


@pytest.fixture
def server(databases, request):
    return databases[request.param]


@pytest.fixture
async def db(server):
    client = Client(server)
    yield client
    await client.pool.close()
    await server.ask("DELETE FROM orders", "DROP TABLE IF EXISTS t")
