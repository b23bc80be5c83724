"""Data tables, their rows and their columns."""

from typing import Annotated

from fastapi import Path, Query, Response
from pydantic import Field

from sabar.contracts.base import NAME_PATTERN, Json, UserInput
from sabar.contracts.pages import Page
from sabar.contracts.tables import DataTable, Row
from sabar_api.dependents import MAY_WARN, warn_of
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, Offset, api_router
from sabar_api.wiring import TheAudit, TheDependents, TheTables

router = api_router("tables")

NewName = Annotated[str, Path(pattern=NAME_PATTERN)]


class NewTable(UserInput):
    columns: list[str] = Field(default_factory=list)
    """The first columns. Any other that the rows have comes after them."""
    rows: list[dict[str, Json]] = Field(default_factory=list)


class NewRows(UserInput):
    rows: list[dict[str, Json]]


class RowChange(UserInput):
    cells: dict[str, Json]
    """Null or empty text clears a cell. Those that are not named stay as they are."""


class ColumnChanges(UserInput):
    add: list[str] = Field(default_factory=list, max_length=1000)
    rename: dict[str, str] = Field(default_factory=dict, max_length=1000)
    """New names, by the old ones."""
    remove: list[str] = Field(default_factory=list, max_length=1000)


@router.get("/tables")
async def list_tables(
    tables: TheTables, caller: Caller, cursor: Cursor = None, limit: Limit = PAGE_SIZE
) -> Page[DataTable]:
    return await tables.page(caller.org, cursor, limit)


@router.get("/tables/{name}")
async def get_table(tables: TheTables, caller: Caller, name: str) -> DataTable:
    return await tables.get(caller.org, name)


@router.put("/tables/{name}")
async def save_table(
    audit: TheAudit,
    tables: TheTables,
    caller: Caller,
    name: NewName,
    new: NewTable,
    replace: Annotated[bool, Query(description="With `false`, a taken name gets 409")] = True,
) -> DataTable:
    """Create a table, or replace all its columns and rows."""
    async with audit.recording(caller.org, caller, "table.saved", name, {"rows": len(new.rows)}):
        await tables.replace(caller.org, name, new.columns, new.rows, only_new=not replace)
    return await tables.get(caller.org, name)


@router.delete("/tables/{name}", status_code=204, responses=MAY_WARN)
async def delete_table(
    audit: TheAudit,
    dependents: TheDependents,
    tables: TheTables,
    caller: Caller,
    name: str,
    response: Response,
) -> None:
    warn_of(response, await dependents.of_table(caller.org, name))
    async with audit.recording(caller.org, caller, "table.deleted", name):
        await tables.delete(caller.org, name)


@router.get("/tables/{name}/rows")
async def list_rows(
    tables: TheTables,
    caller: Caller,
    name: str,
    cursor: Cursor = None,
    offset: Offset = 0,
    limit: Limit = PAGE_SIZE,
) -> Page[Row]:
    return await tables.rows(caller.org, name, cursor, offset, limit)


@router.post("/tables/{name}/rows", status_code=201)
async def add_rows(tables: TheTables, caller: Caller, name: str, new: NewRows) -> Page[Row]:
    """Add rows at the end, with any column that the table lacks."""
    return Page(items=await tables.append(caller.org, name, (), new.rows))


@router.patch("/tables/{name}/rows/{row_id}")
async def edit_row(
    tables: TheTables, caller: Caller, name: str, row_id: str, change: RowChange
) -> Row:
    return await tables.edit_row(caller.org, name, row_id, change.cells)


@router.delete("/tables/{name}/rows/{row_id}", status_code=204)
async def delete_row(tables: TheTables, caller: Caller, name: str, row_id: str) -> None:
    await tables.delete_row(caller.org, name, row_id)


@router.patch("/tables/{name}/columns")
async def change_columns(
    audit: TheAudit, tables: TheTables, caller: Caller, name: str, changes: ColumnChanges
) -> DataTable:
    """Add, rename and remove columns: all of the changes, or none."""
    details = changes.model_dump(exclude_defaults=True)
    async with audit.recording(caller.org, caller, "table.columns_changed", name, details):
        await tables.change_columns(caller.org, name, changes.add, changes.rename, changes.remove)
    return await tables.get(caller.org, name)
