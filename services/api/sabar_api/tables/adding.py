"""Adding rows from elsewhere to a table that may not exist yet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sabar.contracts.failures import SabarError
from sabar.contracts.tables import Cells, Row
from sabar.runtime.stores.tables import Tables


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
