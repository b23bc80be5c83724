"""The route that adds a past run to a table, as a row."""

import re

from sabar.contracts.base import Contract, Json, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.tables import Row, is_blank
from sabar.engine.machine.views import reply_of
from sabar_api.routing import Caller, api_router
from sabar_api.tables.append import append_or_create
from sabar_api.tables.routes import NewName
from sabar_api.wiring import TheAudit, TheLog, TheSummaries, TheTables

router = api_router("tables")

# The end of a name, so that `max_tokens` and `secretary` stay.
_CREDENTIAL = re.compile(
    r"(password|passwd|passphrase|secret|token|jwt|authorization|cookie|credentials?"
    r"|(api|access|auth|client|private|secret|signing)[-_ ]?key)$",
    re.IGNORECASE,
)


class RunToAdd(UserInput):
    run: str
    expected: bool = False
    """Also put its output in the column `expected`."""


class AddedRun(Contract):
    row: Row
    left_out: list[str]
    """Fields whose names say that they hold a credential."""


@router.post("/tables/{name}/runs", status_code=201)
async def add_run(
    audit: TheAudit,
    log: TheLog,
    summaries: TheSummaries,
    tables: TheTables,
    caller: Caller,
    name: NewName,
    new: RunToAdd,
) -> AddedRun:
    """Add a run's input as a row, without its headers or query. Makes the table if need be."""
    await summaries.get(caller.org, new.run)
    # In this order: the stored start is dropped only once the log has it.
    start = await summaries.stored_start(caller.org, new.run)
    state = await log.load(caller.org, new.run)
    if not (origin := start.origin if start else state.origin):
        raise SabarError("not_found", f"There is no run '{new.run}'")
    body = origin.event.get("body")
    cells = dict(body) if isinstance(body, dict) else {"input": body}
    if new.expected:
        if not (output := reply_of(state)):
            message = f"The run has no output to expect: its status is {state.shown_status}"
            raise SabarError("conflict", message)
        cells["expected"] = output.value
    left_out: set[str] = set()
    cells = _without_credentials(cells, left_out)
    if all(map(is_blank, cells.values())):
        raise SabarError("invalid_input", "The run has no input to make a row of")
    async with audit.recording(caller.org, caller, "table.run_added", name, {"run": new.run}):
        [row] = await append_or_create(tables, caller.org, name, (), [cells], new.run)
    return AddedRun(row=row, left_out=sorted(left_out))


def _without_credentials(value: Json, left_out: set[str]) -> Json:
    if isinstance(value, list):
        return [_without_credentials(each, left_out) for each in value]
    if not isinstance(value, dict):
        return value
    secret = {name for name in value if _CREDENTIAL.search(name)}
    left_out |= secret
    kept = {name: each for name, each in value.items() if name not in secret}
    return {name: _without_credentials(each, left_out) for name, each in kept.items()}
