"""Run a statement on a pooled session, and say truly whether a failed write took effect."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from functools import partial

from sabar.integrations.sql.kinds import Database
from sabar.integrations.sql.read_only import check_read
from sabar.integrations.sql.results import Rows
from sabar.integrations.sql.session import Call
from sabar.integrations.sql.statement import Marker, Params, Statement
from sabar.integrations.sql.tokens import Dialect, refusal
from sabar.sdk import ActionContext, Interrupted, Limits, Output, SabarError, as_text

_LONGEST_MARGIN = 1.0
_ON_THE_LOOP_CHARS = 2000


async def execute(
    world: ActionContext,
    connection: str,
    query: str,
    params: Params,
    rows: Rows,
    tables: Sequence[str] | None = None,
) -> Output:
    with closing(rows):
        await _run(world, connection, query, params, rows, tables)
        await world.reserve_memory(rows.size)
        return await rows.output()


async def _run(
    world: ActionContext,
    connection: str,
    query: str,
    params: Params,
    rows: Rows,
    tables: Sequence[str] | None,
) -> None:
    # Before the step's own timeout, after which any write would count as unknown.
    seconds = world.deadline - asyncio.get_running_loop().time()
    deadline = world.deadline - min(seconds / 10, _LONGEST_MARGIN)
    call, refused, done = None, None, False
    try:
        async with asyncio.timeout_at(deadline), world.client(connection, Database) as session:
            try:
                parse = partial(_parsed, query, session.dialect, params, world)
                is_short = len(query) < _ON_THE_LOOP_CHARS
                statement, markers = parse() if is_short else await asyncio.to_thread(parse)
            except SabarError as error:
                refused = error  # Raised here, it would close a session that was never used.
            else:
                call = Call(statement, markers, rows, world.writes, deadline, tables)
                await session.run(call)
                done = True
                await session.reset()
    except (TimeoutError, SabarError) as error:
        # Once it is committed, a session that cannot be reset is only closed.
        if not done:
            raise _outcome(error, in_doubt=bool(call and call.in_doubt)) from None
    if refused:
        raise refused


def _parsed(
    query: str, dialect: Dialect, params: Params, world: ActionContext
) -> tuple[Statement, list[Marker]]:
    statement = Statement(query, dialect)
    if not world.writes:
        check_read(statement)
    markers = statement.markers(params)
    _check_size(markers, world.limits)
    return statement, markers


def _check_size(markers: list[Marker], limits: Limits) -> None:
    """A value may be sent once for each of its markers."""
    room = limits.max_value_bytes
    for marker in markers:
        if (room := room - len(as_text(marker.value))) < 0:
            raise refusal(str(limits.exceeded("max_value_bytes", "With its values, the query")))


def _outcome(error: TimeoutError | SabarError, *, in_doubt: bool) -> SabarError:
    if isinstance(error, TimeoutError):
        error = SabarError("sql_timeout", "The query was stopped at its `timeout`", retryable=True)
    failure = error.failure
    if in_doubt:
        return Interrupted("sql_interrupted", failure.message, retryable=failure.retryable)
    if isinstance(error, Interrupted):
        return SabarError("unreachable", failure.message, retryable=True)
    return error
