"""Adding rows from elsewhere to a table that may not exist yet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sabar.contracts.failures import SabarError
from sabar.contracts.tables import Cells, Row
from sabar.runtime.stores.tables import Tables
from sabar_api.tables.formats.numbers import codes_among, dotted_among, is_digits

_ROWS_SAMPLED = 200


@contextmanager
def _unless(code: str) -> Iterator[None]:
    try:
        yield
    except SabarError as error:
        if error.failure.code != code:
            raise


async def columns_named_like(tables: Tables, org: str, name: str, given: list[str]) -> list[str]:
    """A file's `Expected` goes in the table's `expected`."""
    with _unless("not_found"):
        own = (await tables.get(org, name)).columns
        free = {each.casefold(): each for each in own if each not in given}
        return [each if each in own else free.pop(each.casefold(), each) for each in given]
    return given


async def columns_of_codes(tables: Tables, org: str, name: str) -> list[str]:
    """The names, in lower case, of the columns whose figures are text, such as 01210 or 3.10."""
    texts: defaultdict[str, set[str]] = defaultdict(set)
    with_numbers = set()
    with _unless("not_found"):
        # An import keeps all of a column's codes as text or none, so its first rows tell.
        for row in (await tables.rows(org, name, None, 0, _ROWS_SAMPLED)).items:
            for column, cell in row.cells.items():
                if type(cell) in (int, float):
                    with_numbers.add(column)
                elif isinstance(cell, str) and (is_digits(cell) or dotted_among([cell])):
                    texts[column].add(cell)
    return [
        column.casefold()
        for column, figures in texts.items()
        if column not in with_numbers or codes_among(figures)
    ]


async def add_to(
    tables: Tables,
    org: str,
    name: str,
    columns: Sequence[str],
    rows: Sequence[Cells],
    run: str | None = None,
) -> list[Row]:
    while True:
        with _unless("not_found"):
            return await tables.append(org, name, columns, rows, run)
        with _unless("already_exists"):
            return await tables.replace(org, name, columns, rows, run, only_new=True)
