"""A tool that reads cannot write, and keeps to its tables."""

from tests.sql.servers.support import everywhere, failure
from tests.sql.support import Client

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
