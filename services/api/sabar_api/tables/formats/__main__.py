"""Convert one file: read a job and its content, and write a line of JSON, then the result.

A table travels as that line, which has its columns, and then a line for each row.
"""

import sys
from typing import Any

from pydantic_core import from_json, to_json

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.runtime.hosting.subprocess_job import take_job
from sabar_api.tables.formats.grid import Contents
from sabar_api.tables.formats.options import ReadingOptions, unreadable
from sabar_api.tables.formats.reader import read_table
from sabar_api.tables.formats.writer import write_table


def _line(value: object) -> bytes:
    return to_json(value) + b"\n"


def _read(job: dict[str, Any], limits: Limits) -> list[bytes]:
    options = ReadingOptions.model_validate(job["options"])
    try:
        codes = job.get("code_columns", ())
        table = read_table(sys.stdin.buffer.read(), job["name"], options, limits, codes)
        return [_line({"columns": table.columns, "notes": table.notes}), *map(_line, table.rows)]
    except (SabarError, MemoryError):
        raise
    except Exception as error:  # A workbook can be wrong in more ways than its library names.
        cause = f"{type(error).__name__}: {ascii(str(error))[1:-1]:.200}"
        raise unreadable(f"It is damaged or cut short ({cause})") from None


def _write(job: dict[str, Any]) -> list[bytes]:
    table = Contents(job["columns"], [from_json(line) for line in sys.stdin.buffer])
    return [_line({}), write_table(table, job["format"])]


def _answer(job: dict[str, Any]) -> list[bytes]:
    limits = Limits.model_validate(job["limits"])
    try:
        return _write(job) if "format" in job else _read(job, limits)
    except MemoryError:
        error = limits.exceeded("max_table_file_memory_bytes", "The memory for this file")
    except SabarError as refusal:
        error = refusal
    return [_line({"failure": error.failure})]


if __name__ == "__main__":
    sys.stdout.buffer.writelines(_answer(take_job()))
