"""Add rows from a file or a run to a table that may not exist yet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.tables import Cells, Row
from sabar.runtime.storage.tables import Tables
from sabar_api.tables.formats.numbers import holds_codes

_ROWS_SAMPLED = 200


@contextmanager
def _ignoring(code: str) -> Iterator[None]:
    try:
        yield
    except SabarError as error:
        if error.failure.code != code:
            raise


async def columns_named_like(tables: Tables, org: str, name: str, given: list[str]) -> list[str]:
    """Match names to the table's columns, so that a file's `Expected` goes in `expected`."""
    with _ignoring("not_found"):
        own = (await tables.get(org, name)).columns
        free = {each.casefold(): each for each in own if each not in given}
        return [each if each in own else free.pop(each.casefold(), each) for each in given]
    return given


async def first_rows(tables: Tables, org: str, name: str) -> Sequence[Row]:
    """Give a sample of a table's rows, from which to tell what each column holds."""
    with _ignoring("not_found"):
        return (await tables.rows(org, name, None, 0, _ROWS_SAMPLED)).items
    return []


async def columns_of_codes(tables: Tables, org: str, name: str) -> list[str]:
    """Name, in lower case, the columns whose figures are text, such as 01210 or 3.10."""
    columns: defaultdict[str, list[Json]] = defaultdict(list)
    for row in await first_rows(tables, org, name):
        for column, cell in row.cells.items():
            columns[column].append(cell)
    return [column.casefold() for column, cells in columns.items() if holds_codes(cells)]


async def append_or_create(
    tables: Tables,
    org: str,
    name: str,
    columns: Sequence[str],
    rows: Sequence[Cells],
    run: str | None = None,
) -> list[Row]:
    """Append rows to a table, and make it if there is none."""
    while True:
        with _ignoring("not_found"):
            return await tables.append(org, name, columns, rows, run)
        with _ignoring("already_exists"):
            return await tables.replace(org, name, columns, rows, run, only_new=True)
