"""The routes that import a table from a file, and export it to one."""

import asyncio
import io
from typing import Annotated, Literal

from fastapi import Query, Request, Response
from pydantic_core import from_json, to_json
from starlette.background import BackgroundTask

from sabar.contracts.base import Contract, Json
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.media_types import media_type
from sabar.contracts.tables import DataTable
from sabar.runtime.hosting.memory_budget import json_weight
from sabar.runtime.hosting.spool import Spool, Spooled
from sabar.runtime.hosting.subprocess_job import stream_through_subprocess
from sabar.runtime.storage.tables import Tables
from sabar_api.files import UPLOAD_BODY, download_response, read_upload
from sabar_api.idempotency import CREATES
from sabar_api.routing import Caller, KeyedRoute, api_router, intake_of
from sabar_api.tables.append import append_or_create, columns_named_like, columns_of_codes
from sabar_api.tables.formats.options import Format, ReadingOptions
from sabar_api.tables.routes import NewName
from sabar_api.wiring import TheAudit, TheSettings, TheTables

router = api_router("tables", KeyedRoute)

_MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "jsonl": "application/jsonl",
}
_AT_ONCE = asyncio.Semaphore(2)


class ImportOptions(ReadingOptions):
    mode: Literal["replace", "append", "create"] = "replace"
    """Each makes the table if there is none. With `create`, a taken name gets 409."""
    file_name: str = ""
    """By default, the name in the form."""


class Imported(Contract):
    table: DataTable
    rows: int
    """How many the file had."""
    notes: list[str]
    """What Sabar decided in reading it, such as which row is the header."""


@router.post("/tables/{name}/import", openapi_extra=UPLOAD_BODY | CREATES)
async def import_table(
    audit: TheAudit,
    tables: TheTables,
    settings: TheSettings,
    caller: Caller,
    request: Request,
    name: NewName,
    options: Annotated[ImportOptions, Query()],
) -> Imported:
    """Read CSV, .xlsx or JSON Lines, from the part `file` of a form or else the whole body."""
    org = caller.org
    file = await read_upload(request, settings, options.file_name, stores=False)
    reading = options.model_dump(include=set(ReadingOptions.model_fields))
    reading["encoding"] = options.encoding or media_type(file.content_type).charset
    job: dict[str, Json] = {"name": file.name, "options": reading}
    if options.mode == "append":
        job["code_columns"] = await columns_of_codes(tables, org, name)
    about, converted = await _convert_in_subprocess(job, file.content, settings)
    weight = sum([json_weight(piece) async for piece in converted.pieces()])
    await intake_of(request).reserve(weight)
    lines = io.BytesIO(await converted.read())
    columns = about["columns"]
    if options.mode == "append":
        columns = await columns_named_like(tables, org, name, columns)
    rows = await asyncio.to_thread(
        lambda: [dict(zip(columns, from_json(line), strict=True)) for line in lines]
    )
    details = {"file": file.name, "mode": options.mode, "rows": len(rows)}
    async with audit.recording(org, caller, "table.imported", name, details):
        if options.mode == "append":
            await append_or_create(tables, org, name, columns, rows)
        else:
            await tables.replace(org, name, columns, rows, only_new=options.mode == "create")
    return Imported(table=await tables.get(org, name), rows=len(rows), notes=about["notes"])


@router.get("/tables/{name}/export", response_class=Response)
async def export_table(
    audit: TheAudit,
    settings: TheSettings,
    tables: TheTables,
    caller: Caller,
    name: str,
    format: Format = "csv",
) -> Response:
    """Give a file that imports as the same rows, and in which no cell is a formula."""
    spool = Spool()
    try:
        file = await _exported(tables, caller.org, name, format, spool, settings)
        await audit.record(caller.org, caller, "table.exported", name, {"format": format})
    except BaseException:
        spool.close()
        raise
    response = download_response(file.pieces(), file.size, f"{name}.{format}", _MEDIA_TYPES[format])
    response.background = BackgroundTask(spool.close)
    return response


async def _exported(
    tables: Tables, org: str, name: str, format: Format, spool: Spool, limits: Limits
) -> Spooled:
    columns, rows = await tables.contents(org, name)
    async for row in rows:
        await spool.add(to_json([row.cells.get(column) for column in columns]) + b"\n")
        if spool.size > limits.max_file_bytes:
            raise limits.exceeded("max_file_bytes", "The table's file")
    job: dict[str, Json] = {"format": format, "columns": columns}
    _, file = await _convert_in_subprocess(job, Spooled(spool, 0, spool.size), limits)
    return file


async def _convert_in_subprocess(
    job: dict[str, Json], content: Spooled, limits: Limits
) -> tuple[Json, Spooled]:
    """Give the first line of the output, and the rest, which is in the content's spool."""
    spool, start = content.spool, content.spool.size
    bounds = {
        "limits": limits.model_dump(include=set(Limits.model_fields)),
        "seconds": limits.max_table_file_seconds,
        "bytes": limits.max_table_file_memory_bytes,
    }
    try:
        async with _AT_ONCE:
            status = await stream_through_subprocess(
                "sabar_api.tables.formats", job | bounds, content.pieces(), spool.add
            )
    except TimeoutError:
        raise limits.exceeded("max_table_file_seconds", "The time for this file") from None
    if status:
        raise SabarError(
            "unreadable",
            f"The process for this file crashed (status {status}). The file is damaged, or needs "
            "more memory than it may have (SABAR_MAX_TABLE_FILE_MEMORY_BYTES)",
        )
    line = b""
    async for piece in Spooled(spool, start, spool.size - start).pieces():
        before, end, _ = piece.partition(b"\n")
        line += before + end
        if end:
            break
    about, start = from_json(line), start + len(line)
    if failure := about.get("failure"):
        raise SabarError(failure["code"], failure["message"])
    return about, Spooled(spool, start, spool.size - start)
