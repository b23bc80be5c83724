import asyncio
import secrets

import pytest

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.runtime.hosting.outages import Outage
from sabar.runtime.storage import tables as store
from sabar.runtime.storage.tables import Tables

AWKWARD = {"a.b": {"$set": {"x.y": 10**30}}, "$c": "\0", "\0": [None, 1.5], "_id": False}


@pytest.fixture
def org():
    return secrets.token_hex(4)


@pytest.fixture
def tables(platform):
    return Tables(platform.database, Limits(max_table_rows=1200, max_table_row_bytes=100))


def numbered(count, start=0):
    return [{"n": n} for n in range(start, start + count)]


async def cells(tables, org):
    return [row.cells async for row in tables.each_row(org, "t")]


async def stored(platform, org):
    return await platform.database.table("table_rows").of(org).count({})


async def test_names_and_values_that_bson_refuses_are_kept(tables, org):
    await tables.replace(org, "t", ["first"], [AWKWARD | {"first": "", "none": None}])
    assert await cells(tables, org) == [AWKWARD]
    assert (await tables.get(org, "t")).columns == ("first", *AWKWARD, "none")


async def test_cells_written_at_once_are_all_kept(tables, org):
    await tables.replace(org, "t", [], numbered(4))
    rows = [row.id async for row in tables.each_row(org, "t")]
    await asyncio.gather(
        *(tables.write_cells(org, "t", row, {name: row}) for row in rows for name in "abcabc")
    )
    expected = [{"n": n, **dict.fromkeys("abc", row)} for n, row in enumerate(rows)]
    assert await cells(tables, org) == expected
    assert sorted((await tables.get(org, "t")).columns) == ["a", "b", "c", "n"]


async def test_writing_to_what_is_gone_does_nothing(tables, org):
    await tables.replace(org, "t", [], numbered(1))
    [row] = [row async for row in tables.each_row(org, "t")]
    await tables.replace(org, "t", [], numbered(1))
    await tables.write_cells(org, "t", row.id, {"score": 1})
    await tables.write_cells(org, "other", row.id, {"score": 1})
    assert (await tables.get(org, "t")).columns == ("n",)


async def test_a_column_that_comes_back_has_none_of_its_old_cells(tables, org):
    await tables.replace(org, "t", [], [{"a": 1, "b": 2, "c": 3}])
    await tables.change_columns(org, "t", ["c"], {"a": "b", "b": "a"}, ["c"])
    assert await cells(tables, org) == [{"b": 1, "a": 2}]
    await tables.change_columns(org, "t", ["a"], {"a": "z"}, [])
    assert await cells(tables, org) == [{"b": 1, "z": 2}]


async def test_a_reader_has_all_of_an_import_or_none_of_it(tables, org):
    await tables.replace(org, "t", [], numbered(3))
    adding = asyncio.create_task(tables.append(org, "t", [], numbered(1100, 3)))
    while not adding.done():
        assert len(await cells(tables, org)) in (3, 1103)
    assert await cells(tables, org) == numbered(1103)


async def test_a_reader_is_told_when_the_table_is_replaced(platform, tables, org):
    await tables.replace(org, "t", [], numbered(300))
    reader = tables.each_row(org, "t")
    await anext(reader)
    await tables.replace(org, "t", [], numbered(2))
    with pytest.raises(SabarError, match="was replaced"):
        [row async for row in reader]
    assert await stored(platform, org) == 2


async def test_imports_at_once_stay_within_the_limit(platform, tables, org):
    await tables.replace(org, "t", [], [])
    adding = (tables.append(org, "t", [name], numbered(500)) for name in "abc")
    results = await asyncio.gather(*adding, return_exceptions=True)
    [refused] = [each for each in results if isinstance(each, Exception)]
    assert "SABAR_MAX_TABLE_ROWS" in str(refused)
    table = await tables.get(org, "t")
    assert (table.rows, len(table.columns), await stored(platform, org)) == (1000, 3, 1000)


async def test_an_edit_cannot_take_a_row_over_its_limit(tables, org):
    await tables.replace(org, "t", [], [{"a": "x" * 60}])
    [row] = [row async for row in tables.each_row(org, "t")]
    with pytest.raises(SabarError, match="SABAR_MAX_TABLE_ROW_BYTES"):
        await tables.write_cells(org, "t", row.id, {"b": "x" * 60})
    assert (await tables.get(org, "t")).columns == ("a",)


async def test_an_import_that_is_cut_short_shows_nothing_and_is_swept(
    platform, tables, org, monkeypatch
):
    await tables.replace(org, "t", [], numbered(2))
    whole = tables._store

    async def cut_short(*arguments):
        await whole(*arguments)
        raise Outage("MongoDB did not confirm a write")

    monkeypatch.setattr(tables, "_store", cut_short)
    for write in (tables.replace, tables.append):
        with pytest.raises(Outage):
            await write(org, "t", ["new"], numbered(5))
    await tables.sweep()
    assert (await cells(tables, org), await stored(platform, org)) == (numbered(2), 12)
    monkeypatch.setattr(store, "_ABANDONED_SECONDS", -5)
    await tables.sweep()
    assert (await cells(tables, org), await stored(platform, org)) == (numbered(2), 2)
    assert (await tables.get(org, "t")).columns == ("n",)
