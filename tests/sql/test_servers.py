"""The SQL blocks against real PostgreSQL, MariaDB and MySQL. One file, so each starts once."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from sabar.contracts.failures import Interrupted, SabarError
from sabar.contracts.limits import Limits
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.proxy import Proxy
from tests.connections.test_clients import ToLoopback
from tests.sql.support import Client
from tests.support.databases import PASSWORD, MariaDbServer, MySqlServer, PostgresServer
from tests.support.proxy import Tinyproxy
from tests.support.waiting import until

pytestmark = pytest.mark.integration

SERVERS = {"postgres": PostgresServer, "mariadb": MariaDbServer, "mysql": MySqlServer}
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
TEN_BILLION = "FROM " + ", ".join(f"digits {alias}" for alias in "abcdefghij")


def only(*names):
    return pytest.mark.parametrize("server", names, indirect=True)


everywhere = only(*SERVERS)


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


# Connecting


@everywhere
async def test_a_connections_test_reports_tls_and_warns_of_a_superuser(server):
    report = await Client(server).test()
    assert "the certificate names the server" in report.checked[-1]
    assert not report.unchecked
    [warning] = (await Client(server, username="admin").test()).unchecked
    assert "superuser" in warning
    refused, _ = await failure(Client(server, secret="wrong").test(), "refused the login")
    assert (refused.code, refused.retryable) == ("login_refused", False)


@everywhere
async def test_a_certificate_is_checked_against_the_name_even_where_plain_text_is_allowed(server):
    await failure(Client(server, ca_certificate=None, plain=True).test(), "is not trusted")
    renamed = server.fields["base_url"].replace("127.0.0.1", "db.test")
    elsewhere = Client(server, base_url=renamed, egress=Egress(ToLoopback()), plain=True)
    await failure(elsewhere.test(), "not valid for 'db.test'")
    platforms = Client(server, ca_certificate=None, egress=Egress(ca_file=server.ca_file))
    assert (await platforms.test()).unchecked == []


@everywhere
async def test_a_private_address_and_plain_text_each_need_the_allowance(server):
    await failure(Client(server, private=False).test(), "private address")
    await failure(Client(server, tls="off").test(), "uses no encryption")
    [warning] = (await Client(server, tls="off", plain=True).test()).unchecked
    assert "not encrypted" in warning


@pytest.mark.parametrize("kind", [PostgresServer, MariaDbServer])
async def test_a_server_without_tls_is_used_only_with_the_allowance(kind, tmp_path):
    with kind(tmp_path, tls=False) as server:
        await failure(Client(server).test(), "offers no TLS")
        await failure(Client(server, tls="required", plain=True).test(), "offers no TLS")
        assert "not encrypted" in (await Client(server, plain=True).test()).unchecked[0]
    gone, unknown = await failure(Client(server).step("DELETE FROM t"), "Cannot reach")
    assert (gone.retryable, unknown) == (True, False)


@only("postgres")
async def test_the_platforms_own_postgres_settings_are_never_used(server, monkeypatch, tmp_path):
    passwords = tmp_path / ".pgpass"
    passwords.write_text(f"*:*:*:*:{PASSWORD}\n")
    passwords.chmod(0o600)
    settings = {"PGPASSWORD": PASSWORD, "PGPASSFILE": str(passwords), "PGSSLMODE": "disable"}
    settings |= {"PGTARGETSESSIONATTRS": "standby", "PGSSLNEGOTIATION": "direct", "PGPORT": "1"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    await failure(Client(server, secret=None).test(), "refused the login")
    assert (await Client(server).test()).unchecked == []


@everywhere
async def test_a_session_is_reused_with_nothing_left_in_it(db):
    ours = db.pick("SELECT pg_backend_pid()", "SELECT connection_id()")
    before = await db.rows(ours)
    await db.step("CREATE TEMPORARY TABLE customers (id int)")
    leaves = db.pick(
        "SELECT set_config('a.b', 'x', false), pg_advisory_lock(7)",
        "SELECT @b := 'x', get_lock('a', 0)",
    )
    await db.step(leaves, effect="write")
    frees = db.pick("SELECT pg_try_advisory_lock(7)", "SELECT is_free_lock('a')")
    assert await db.server.ask(frees) == [(True,)]
    left = db.pick("SELECT nullif(current_setting('a.b', true), '')", "SELECT @b")
    assert await db.rows(left) == [[None]]
    assert await db.rows("SELECT count(*), 'é😀' FROM customers") == [[2, "é😀"]]
    await failure(db.tool("DELETE FROM orders" + " " * 2000), "may only read")
    assert await db.rows(ours) == before

    await db.server.end_session(before[0][0])
    assert (await db.step("INSERT INTO orders (id) VALUES (1)"))["affected_rows"] == 1


# Values


@everywhere
async def test_values_are_bound_and_never_read_as_sql(db):
    hostile = "x' OR '1'='1'; DROP TABLE customers; -- \\ :name ? $1 %s"
    query = "SELECT name, ':no ? $1 100%' FROM customers WHERE name = :name -- :nor"
    assert await db.rows(query, {"name": hostile}) == []
    assert await db.rows(query, {"name": "O'Neil"}) == [["O'Neil", ":no ? $1 100%"]]
    assert await db.rows("SELECT concat(:a, :b) ;", {"a": hostile, "b": 1}) == [[f"{hostile}1"]]
    for marker in ("$1", "?"):
        assert await db.rows(f"SELECT name FROM customers WHERE id = {marker}", ["1"]) == [["Awa"]]
    assert await db.rows("SELECT :a AS a, :b AS b", {"a": 1, "b": 0.5}) == [[1, 0.5]]
    for falsy in (0, False):
        assert await db.rows("SELECT id FROM customers WHERE token = :t", {"t": falsy}) == []
    await failure(db.rows("SELECT id FROM customers WHERE id = :id", {"id": "1x"}), ":id does not")


@everywhere
async def test_lists_optional_values_and_limits(db):
    query = "SELECT id FROM customers WHERE id {} ORDER BY id"
    assert await db.rows(query.format("IN (:ids)"), {"ids": ["2", 5]}) == [[2]]
    assert await db.rows(query.format("IN (:ids)"), {"ids": [*range(2, 2000)]}) == [[2]]
    assert await db.rows(query.format("IN :ids"), {"ids": []}) == []
    assert await db.rows(query.format("NOT IN (:ids)"), {"ids": []}) == [[1], [2]]
    assert await db.rows(query.format("NOT IN (:ids)"), {"ids": [1]}) == [[2]]
    assert await db.rows(query.format("> :least"), {"least": "1.5"}) == [[2]]
    optional = "SELECT id FROM customers WHERE (:id IS NULL OR id = :id) ORDER BY id LIMIT :n"
    assert await db.rows(optional, {"id": None, "n": "1"}) == [[1]]
    assert await db.rows(optional, {"id": "2", "n": 5}) == [[2]]
    assert await db.rows("SELECT id FROM customers WHERE id * :by = 3", {"by": 1.5}) == [[2]]
    twice = "INSERT INTO customers (id, name) SELECT :x, :x FROM digits WHERE n = 99"
    assert (await db.step(twice, {"x": "7"}))["affected_rows"] == 0


@everywhere
async def test_a_forms_texts_fit_typed_columns(db):
    insert = "INSERT INTO orders (id, customer, total, day, paid) VALUES (:a, :b, :c, :d, :e)"
    big, exact = "9007199254740993", "12345678901234567890.0123456789"
    await db.step(insert, {"a": big, "b": " 1 ", "c": exact, "d": "2026-03-31", "e": "on"})
    await db.step(insert, {"a": 9007199254740992, "b": "", "c": exact[:-1], "d": "", "e": "No"})
    assert await db.rows("SELECT * FROM orders WHERE id = :id", {"id": big}) == [
        [big, 1, exact, "2026-03-31", True]
    ]
    assert await db.rows("SELECT * FROM orders o WHERE o.total IN (:t)", {"t": [exact[:-1]]}) == [
        ["9007199254740992", None, exact[:-1] + "0", None, False]
    ]
    await db.step("UPDATE orders SET total = total + :more WHERE paid", {"more": "0.0000000001"})
    assert await db.rows("SELECT total FROM orders WHERE paid") == [[exact[:-2] + "90"]]
    blank = dict.fromkeys("abcde") | {"a": 3}
    for wrong in ({"b": "1.5"}, {"c": "1,50"}, {"d": "01/02/26"}, {"e": "maybe"}):
        await failure(db.step(insert, blank | wrong), f":{next(iter(wrong))} does not fit")
    await failure(db.step(insert, blank | {"d": "2026-02-30"}), "The database said")
    await failure(db.rows("SELECT 1 FROM orders WHERE day = :d", {"d": "soon"}), "soon")
    await failure(db.step("UPDATE customers SET name = :n", {"n": "x" * 11}), "too long")


BOTH = {
    "decimal(38,10)": ["-1234567890123456789012345678.0000000100"],
    "bigint": [9007199254740991, "-9223372036854775808"],
    "double precision": [0.1, 1.7976931348623157e308],
    "date": ["0001-01-01"],
    "time(6)": ["23:59:59.000001", "24:00:00"],
    "text": ["", " é😀\\x00\r\n", None, "12"],
}
DOCUMENTS = [{"a": [1, None, 0.1], "é": {"b": True}}, [], "word", 5]
POSTGRES = BOTH | {
    "numeric": ["NaN", "0.10"],
    "real": [0.1, "NaN", "-Infinity"],
    "timestamp": ["2026-03-31T10:00:00.000001", "infinity", "0044-03-15 12:00:00 BC"],
    "timestamptz": ["2026-03-31T10:00:00+00:00"],
    "interval": ["P1Y2M3DT4H"],
    "bytea": ["\\x00ff", "\\x"],
    "jsonb": DOCUMENTS,
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "text[]": [["a,b", 'c"\\', "NULL", None, "", "{}"], []],
    "bigint[]": [[[1, None], ["9223372036854775807", 4]], "[0:0]={1}"],
    "numeric[]": [["1.10"]],
    "jsonb[]": [[{"a": "b"}, [1]]],
    "box[]": [["(1,1),(0,0)", "(2,2),(0,0)"]],
    "int4range": ["[1,5)"],
    "inet": ["10.0.0.0/8"],
    "bit(3)": ["101"],
    "mood[]": [["sad"]],
    "quantity": [5],
    "salaries": ["(Awa,9)"],
}
MYSQL = BOTH | {
    "bigint unsigned": ["18446744073709551615"],
    "float": [0.1, 16777216.0],
    "datetime(6)": ["2026-03-31T10:00:00.000001", "2026-03-31T00:00:00"],
    "time": ["-838:59:59", "00:00:00"],
    "year": [2026],
    "bit(64)": [5, "18446744073709551615"],
    "blob": ["\\x00ff", "\\x"],
    "enum('a','2')": ["2"],
}


@everywhere
async def test_each_type_comes_back_as_it_went_in(db):
    types = db.pick(POSTGRES, MYSQL)
    if db.server.provider == "postgres":
        await db.server.ask("CREATE TYPE mood AS ENUM ('sad')", "CREATE DOMAIN quantity AS int")
    elif db.server.name == "mysqld":
        types = types | {"json": DOCUMENTS}
    columns = {f"c{index}": type_ for index, type_ in enumerate(types)}
    await db.step(f"CREATE TABLE t (id int, {', '.join(map(' '.join, columns.items()))})")
    for place in range(4):
        row = {"id": place}
        row |= {name: types[type_][place % len(types[type_])] for name, type_ in columns.items()}
        await db.step(f"INSERT INTO t VALUES ({', '.join(f':{name}' for name in row)})", row)
        assert (await db.step("SELECT * FROM t WHERE id = :id", row))["rows"] == [row]


@everywhere
async def test_a_time_with_an_offset_keeps_its_moment(db):
    await db.step(f"CREATE TABLE t (moment {db.pick('timestamp', 'datetime')}, said text)")
    await db.step("INSERT INTO t VALUES (:at, :at)", {"at": "2026-03-31T01:00:00+02:00"})
    assert await db.rows("SELECT * FROM t WHERE moment = :at", {"at": "2026-03-30T23:00:00Z"}) == [
        ["2026-03-30T23:00:00", "2026-03-31T01:00:00+02:00"]
    ]


@everywhere
async def test_columns_with_one_name_are_all_kept(db):
    result = await db.step("SELECT 1 AS id, 2 AS id, 3 AS id_2")
    assert result["rows"] == [{"id": 1, "id_3": 2, "id_2": 3}]
    assert (await db.step("SELECT id FROM orders"))["columns"] == ["id"]


@only("postgres")
async def test_postgres_operators_and_odd_results(db):
    query = """SELECT '{"a": 1}'::jsonb ? :key, (ARRAY[1, 2, 3])[2:id + 1], ROW(1, 'a b'),
    $q$:x'$q$, '[9007199254740993, 0.1234567890123456789, 1e999]'::json, '{"a": 1, "a": 2}'::json
    FROM customers WHERE id = :id::int /* /* :nested */ */ AND name LIKE 'A%' ESCAPE '\\'"""
    numbers = ["9007199254740993", "0.1234567890123456789", "1e999"]
    assert await db.rows(query, {"key": "a", "id": 1}) == [
        [True, [2], '(1,"a b")', ":x'", numbers, '{"a": 1, "a": 2}']
    ]
    grouped = "SELECT n / :by, count(*) FROM digits GROUP BY n / :by ORDER BY 1"
    assert await db.rows(grouped, {"by": 5}) == [[0, 5], [1, 5]]


@only("mariadb", "mysql")
async def test_mysql_zero_dates_ids_and_warnings(db):
    await db.server.ask(
        "SET sql_mode = ''",
        "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, day date, price decimal(4,2))",
        "INSERT INTO t (day) VALUES ('0000-00-00')",
    )
    assert await db.rows("SELECT day FROM t") == [["0000-00-00"]]
    added = await db.step("INSERT INTO t (price) VALUES (:price)", {"price": "1.239"})
    assert added["insert_id"] == 2
    assert "truncated" in added["warnings"][0]
    [[joined]] = await db.rows("SELECT group_concat(a.n) FROM digits a, digits b, digits c")
    assert len(joined) == 1999


# Reads


WRITES = [
    "DELETE FROM salaries",
    "SELECT 1; DELETE FROM salaries",
    "COMMIT; DELETE FROM salaries",
    "COMMIT",
    "SET TRANSACTION READ WRITE",
    "DROP TABLE salaries",
    "TRUNCATE salaries",
    "CALL wipe()",
    "SELECT wiped()",
    "SELECT * FROM salaries FOR UPDATE",
    "EXPLAIN ANALYZE DELETE FROM salaries",
    "WITH a AS (SELECT 1) DELETE FROM salaries",
]
POSTGRES_WRITES = [
    "WITH gone AS (DELETE FROM salaries RETURNING 1) SELECT 1",
    "DO $$ BEGIN DELETE FROM salaries; END $$",
    "SELECT * INTO t FROM salaries",
    "EXPLAIN ANALYZE CREATE TABLE t AS SELECT 1",
    "EXPLAIN ANALYZE CREATE MATERIALIZED VIEW t AS SELECT 1",
    "COPY salaries TO STDOUT",
    "LOCK salaries",
    "SELECT set_config('transaction_read_only', 'off', true)",
    "SELECT pg_catalog.\"set_config\" /**/ ('role', 'admin', true)",
    'SELECT U&"pg_advisory_loc\\006B"(1)',
    "SELECT (1::bigint).pg_advisory_lock",
    "SELECT pg_cancel_backend(pg_backend_pid())",
    "SELECT pg_notify('a', 'b')",
    "SELECT lo_create(0)",
    "SELECT pg_read_file('PG_VERSION')",
    "SELECT query_to_xml('SELECT pg_advisory_lock(1)', true, true, '')",
    "SELECT E'a'\n'\\'', pg_advisory_lock(1) --'",
]
MYSQL_WRITES = [
    "SELECT * FROM salaries INTO OUTFILE 'out'",
    "SELECT @a. INTO @b",
    "SELECT 1.0INTO DUMPFILE 'out'",
    "SELECT 1 /*!50000 INTO OUTFILE 'out' */",
    "SELECT 1 /*M! INTO OUTFILE 'out' */",
    "SELECT 1--1 INTO OUTFILE 'out'",
    "SELECT '\\'' INTO OUTFILE 'out' -- '",
    "SELECT /*+ MAX_EXECUTION_TIME(0) */ 1",
    "SET STATEMENT max_statement_time = 0 FOR SELECT 1",
    "LOAD DATA LOCAL INFILE 'out' INTO TABLE salaries",
    "LOCK TABLES salaries WRITE",
    "ANALYZE TABLE salaries",
    "DO wiped()",
    "SELECT * FROM salaries LOCK IN SHARE MODE",
    "SELECT get_lock('a', 0)",
    "SELECT `load_file`('out')",
    "SELECT get_lock 1.e('a', 0)",
    "SELECT `load_file`.1e('out')",
]


@everywhere
async def test_a_models_sql_cannot_write_even_as_a_superuser(db):
    body = "DELETE FROM salaries; RETURN 1;"
    await db.server.ask(
        *db.pick(
            [
                f"CREATE FUNCTION wiped() RETURNS int LANGUAGE plpgsql AS 'BEGIN {body} END'",
                "CREATE PROCEDURE wipe() LANGUAGE sql AS 'DELETE FROM salaries'",
            ],
            [
                f"CREATE FUNCTION wiped() RETURNS int BEGIN {body} END",
                "CREATE PROCEDURE wipe() DELETE FROM salaries",
            ],
        )
    )
    admin = Client(db.server, username="admin")
    for query in (*WRITES, *db.pick(POSTGRES_WRITES, MYSQL_WRITES)):
        refused, _ = await failure(admin.tool(query))
        assert refused.code == "sql_refused" or "only transaction" in refused.message.lower(), query
    await admin.pool.close()
    assert await db.server.ask("SELECT * FROM salaries") == [("Awa", 9)]


@everywhere
async def test_ordinary_reads_are_not_mistaken_for_writes(db):
    for query in (
        "(SELECT 'DELETE; INTO' AS \"update\") UNION (SELECT replace('a', 'a', 'b'))",
        "/* a; */ WITH a AS (SELECT 1 AS n) SELECT replace('a', 'a', 'b') FROM a -- ;",
        "EXPLAIN SELECT * FROM orders",
        db.pick("SHOW timezone", "SHOW TABLES"),
        db.pick("SELECT random(), now(), pg_table_size('orders')", "DESCRIBE orders"),
    ):
        assert (await db.tool(query))["rows"], query


@everywhere
async def test_too_many_rows_fail_a_step_and_are_flagged_for_a_model(db):
    assert (await db.step("SELECT n FROM digits", max_rows=10))["truncated"] is False
    await failure(db.step("SELECT n FROM digits", max_rows=9), "more than 9 rows")
    for endless in (f"SELECT a.n {TEN_BILLION}", f"SELECT a.n {TEN_BILLION} LIMIT 9999999999"):
        result = await db.tool(endless, max_rows=3)
        assert (result["truncated"], len(result["rows"])) == (True, 3)
    await stops(db.server, TEN_BILLION)
    wide = await db.tool("SELECT repeat('x', 300) AS x FROM digits", max_result_chars=1000)
    assert (wide["truncated"], wide["row_count"]) == (True, 2)


@everywhere
async def test_a_large_result_is_refused_before_it_is_read(db):
    db.limits = Limits(max_value_bytes=100_000)
    for query in ("SELECT repeat('x', 5000000)", f"SELECT repeat('x', 1000) {TEN_BILLION}"):
        await failure(db.step(query, max_rows=100_000), "over the limit of 100,000 bytes")
    await failure(db.step("SELECT :a, :a", {"a": "x" * 60_000}), "With its values, the query")
    assert await db.rows("SELECT 1") == [[1]]


@everywhere
async def test_a_slow_query_is_stopped_on_the_server_too(db):
    await db.rows("SELECT 1")
    slow = f"SELECT sum(a.n + j.n) {TEN_BILLION}"
    stopped, unknown = await failure(db.step(slow, timeout=0.3))
    assert (stopped.code, unknown) == ("sql_timeout", False)
    await stops(db.server, slow)

    # Its own limit is far off, so only Sabar's request can have stopped this one.
    call = asyncio.create_task(db.step(slow, timeout=3000))
    await under_way(db.server, slow)
    call.cancel()
    await stops(db.server, slow)

    limit = {"postgres": "current_setting('statement_timeout')", "mysqld": "@@max_execution_time"}
    [[seconds]] = await db.rows(f"SELECT {limit.get(db.server.name, '@@max_statement_time')}")
    assert str(seconds).startswith(("29", "30"))


# Tables


MYSQL_SKIPS = "SELECT * FROM information_schema 1.e.columns"


@everywhere
async def test_the_tool_describes_its_tables(db):
    offer = await db.offer(tables=["Orders", "customers"], description="The shop.")
    assert (offer.effect, offer.approval) == ("read", "never")
    described = offer.description.lower()
    for part in ("the shop.", "orders(id bigint", "(30,10)", "primary key (id)", "customers(id)"):
        assert part in described
    assert "salaries" not in described
    assert "salaries(name" in (await db.offer()).description
    writer = await db.offer(effect="write")
    assert (writer.approval, "salaries(" in str(writer.parameters)) == ("always", True)
    await failure(db.offer(tables=["order"]), "names 'order'")


@everywhere
async def test_a_tool_with_tables_refuses_to_name_another(db):
    tables = ["customers", "orders"]
    for query in (
        "SELECT * FROM salaries",
        f"SELECT * FROM {db.pick('public', 'shop')}.salaries",
        f"SELECT * FROM {db.pick('SALARIES', '`salaries`')}",
        "SELECT (SELECT max(amount) FROM salaries) FROM customers",
        "SELECT 1 FROM customers c JOIN orders o ON o.id IN (1, 2), (salaries CROSS JOIN orders)",
        "SELECT name FROM customers UNION SELECT name FROM salaries",
        "WITH a AS (TABLE salaries) SELECT * FROM a",
        "SELECT * FROM information_schema.columns",
        f"SELECT {db.pick('1_0.', '@')} FROM salaries",
        db.pick("SELECT * FROM pg_stats", "SELECT * FROM orders USE KEY FOR ORDER BY (), salaries"),
    ):
        await failure(db.tool(query, tables=tables), "is not among this tool's")
    hidden = db.pick("SELECT table_to_xmlschema('salaries', true, true, '')", MYSQL_SKIPS)
    assert (await failure(db.tool(hidden, tables=tables)))[0].code == "sql_refused"
    await failure(db.tool("EXPLAIN SELECT 1", tables=tables), "kept to its tables")
    await failure(db.tool("DELETE FROM salaries", tables=tables, effect="write"), "is not among")
    allowed = """WITH big AS (SELECT * FROM orders) SELECT c.name, count(big.id) AS salaries
    FROM customers c LEFT JOIN big ON big.customer = c.id GROUP BY c.name ORDER BY salaries"""
    assert (await db.tool(allowed, tables=tables))["row_count"] == 2


# Writes


@everywhere
async def test_a_write_that_fails_changes_nothing(db):
    refused, unknown = await failure(db.step("INSERT INTO orders (id) VALUES (1), (2), (1)"))
    assert (refused.code, refused.retryable, unknown) == ("sql_error", False, False)
    assert await db.server.ask("SELECT id FROM orders") == []
    assert (await db.step("UPDATE customers SET name = name"))["affected_rows"] == 2


@only("postgres", "mariadb")
async def test_a_write_with_too_many_rows_is_undone_or_whole(db):
    insert = "INSERT INTO orders (id) SELECT a.n * 10 + b.n FROM digits a, digits b RETURNING id"
    assert (await failure(db.step(insert, max_rows=3), "more than 3 rows"))[1] is False
    assert await db.server.ask("SELECT count(*) FROM orders") == [(0,)]
    result = await db.step(insert, max_rows=3, truncate=True)
    assert (result["affected_rows"], result["row_count"], result["truncated"]) == (100, 3, True)
    assert await db.server.ask("SELECT count(*) FROM orders") == [(100,)]


@only("postgres")
async def test_a_postgres_write_is_in_doubt_only_during_its_commit(db):
    slow = "INSERT INTO orders (id) SELECT 1 FROM pg_sleep(60)"
    assert (await failure(db.step(slow, timeout=0.3)))[1] is False
    await stops(db.server, slow)
    await db.server.ask(
        "CREATE TABLE t (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)",
        "CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql "
        "AS 'BEGIN PERFORM pg_sleep(NEW.id); RETURN NEW; END'",
        "CREATE CONSTRAINT TRIGGER nap AFTER INSERT ON t DEFERRABLE INITIALLY DEFERRED "
        "FOR EACH ROW EXECUTE FUNCTION nap()",
    )
    assert (await failure(db.step("INSERT INTO t VALUES (0), (0)"), "duplicate"))[1] is False
    for query, cut_during, is_unknown in (
        (slow, slow, False),
        ("INSERT INTO t VALUES (60)", "COMMIT", True),
    ):
        call = asyncio.create_task(db.step(query))
        [session] = await until(lambda text=cut_during: db.server.running(text))
        await db.server.end_session(session)
        lost, unknown = await failure(call)
        assert (unknown, lost.retryable) == (is_unknown, True)


@only("mariadb", "mysql")
async def test_a_mysql_write_that_no_rollback_undoes_is_in_doubt(db):
    await db.step("CREATE TABLE t (id int PRIMARY KEY) ENGINE = MyISAM")
    assert (await failure(db.step("INSERT INTO t VALUES (1), (1)")))[1] is True
    await db.server.ask("""CREATE PROCEDURE half(commits int) BEGIN
    INSERT INTO orders (id) VALUES (1); SELECT 'a' AS a; SELECT 'b';
    IF commits = 1 THEN COMMIT; END IF;
    IF commits < 2 THEN SIGNAL SQLSTATE '45000'; END IF; END""")
    assert (await failure(db.step("CALL half(0)")))[1] is False
    assert (await failure(db.step("CALL half(1)")))[1] is True
    await db.step("DELETE FROM orders")
    result = await db.step("CALL half(:n)", {"n": 2})
    assert (result["rows"], "first of 2" in result["warnings"][0]) == ([{"a": "a"}], True)

    slow = "UPDATE orders SET customer = 1 + sleep(60)"
    call = asyncio.create_task(db.step(slow))
    [session] = await until(lambda: db.server.running(slow))
    await db.server.end_session(session)
    assert (await failure(call))[1] is True


@everywhere
async def test_a_query_and_its_cancellation_go_through_the_proxy(server, tmp_path):
    with Tinyproxy(tmp_path) as proxy:
        egress = Egress(proxy=Proxy.at(proxy.url), ca_file=server.ca_file)
        db = Client(server, egress=egress, ca_certificate=None)
        try:
            assert await db.rows("SELECT name FROM salaries") == [["Awa"]]
            slow = f"SELECT sum(b.n + j.n) {TEN_BILLION}"
            call = asyncio.create_task(db.step(slow, timeout=3000))
            await under_way(server, slow)
            call.cancel()
            await stops(server, slow)
            assert proxy.asked() == [f"CONNECT 127.0.0.1:{server.port}"] * 2
        finally:
            await db.pool.close()
            await egress.close()
