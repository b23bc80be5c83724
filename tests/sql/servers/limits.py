"""The limits on a query's rows, bytes and time."""

import asyncio

from sabar.contracts.limits import Limits
from tests.sql.servers.support import (
    TEN_BILLION,
    everywhere,
    failure,
    stops,
    under_way,
)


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
