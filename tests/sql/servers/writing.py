"""A write is whole or undone, or its doubt is reported."""

import asyncio

from tests.sql.servers.support import (
    everywhere,
    failure,
    only,
    stops,
)
from tests.support.waiting import until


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
