from contextlib import closing

import pytest

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.runtime.hosting.spool import Spooled
from sabar_api.tables.transfer import _convert_in_subprocess
from tests.support import evaluations
from tests.support.flows import one_step
from tests.support.user import ok, refusal
from tests.tables.files import workbook


async def rows(user, name="t"):
    return ok(await user.api.get(f"/tables/{name}/rows"))["items"]


async def cells(user, name="t"):
    return [row["cells"] for row in await rows(user, name)]


async def send(user, file, name="t", **options):
    return await user.api.post(f"/tables/{name}/import", content=file, params=options)


async def test_rows_and_columns_are_added_edited_and_deleted(user):
    api = user.api
    ok(await api.put("/tables/t", json={"columns": ["b"], "rows": [{"a": 1}, {"a": 2, "b": 3}]}))
    assert refusal(await api.put("/tables/t?replace=false", json={})) == (409, "already_exists")
    first, second = await rows(user)
    [third] = ok(await api.post("/tables/t/rows", json={"rows": [{"c/d": [4]}]}))["items"]
    change = {"cells": {"a": None, "b": "007"}}
    assert ok(await api.patch(f"/tables/t/rows/{second['id']}", json=change))["cells"] == {
        "b": "007"
    }
    ok(await api.delete(f"/tables/t/rows/{first['id']}"))
    assert refusal(await api.patch(f"/tables/t/rows/{first['id']}", json=change))[0] == 404

    for wrong in ({"rename": {"a": "b"}}, {"add": [" x"]}, {"add": ["a"], "remove": ["b"]}):
        assert refusal(await api.patch("/tables/t/columns", json=wrong)) == (422, "invalid_request")
    changes = {"rename": {"c/d": "c"}, "remove": ["a"], "add": ["e"]}
    table = ok(await api.patch("/tables/t/columns", json=changes))
    assert (table["columns"], table["rows"]) == (["b", "c", "e"], 2)
    assert (await rows(user))[1] == third | {"cells": {"c": [4]}}
    assert ok(await api.get("/tables"))["items"] == [table]

    ok(await api.delete("/tables/t"))
    assert refusal(await api.get("/tables/t/rows")) == (404, "not_found")
    audited = [each["action"] for each in ok(await api.get("/audit?action=table"))["items"]]
    assert audited == ["table.deleted", "table.columns_changed", "table.saved"]


async def test_pages_follow_one_another_and_never_mix_two_tables(user):
    api, table = user.api, {"rows": [{"n": n} for n in range(5)]}
    ok(await api.put("/tables/t", json=table))
    page = ok(await api.get("/tables/t/rows?offset=1&limit=2"))
    rest = ok(await api.get("/tables/t/rows", params={"cursor": page["next"], "limit": 2}))
    assert [row["cells"]["n"] for row in page["items"] + rest["items"]] == [1, 2, 3, 4]
    assert rest["next"] is None
    ok(await api.put("/tables/t", json=table))
    assert refusal(await api.get(f"/tables/t/rows?cursor={page['next']}")) == (409, "conflict")
    assert refusal(await api.get("/tables/t/rows?cursor=x")) == (422, "invalid_request")


async def test_a_file_is_appended_exported_and_imported_again(user):
    ok(await send(user, "id;prix\n007;12,5", mode="append"))
    form = {"file": ("more.xlsx", workbook(S=[["ID", "note"], ["+33", '{"a.b": 1}']]))}
    added = ok(await user.api.post("/tables/t/import?mode=append", files=form))
    assert (added["rows"], added["table"]["columns"]) == (1, ["id", "prix", "note"])
    expected = [{"id": "007", "prix": 12.5}, {"id": "+33", "note": {"a.b": 1}}]
    assert await cells(user) == expected

    exported = await user.api.get("/tables/t/export?format=xlsx")
    assert exported.headers["content-disposition"].endswith("t.xlsx")
    ok(await send(user, exported.content, "copy"))
    assert await cells(user, "copy") == expected


async def test_a_failed_import_changes_nothing(user):
    ok(await user.api.put("/tables/t", json={"rows": [{"a": 1}]}))
    before = await rows(user), ok(await user.api.get("/tables"))
    too_long = f"b\nfine\n{'x' * 300_000}"
    assert refusal(await send(user, too_long, mode="append")) == (413, "too_large")
    assert refusal(await send(user, "b\n03/04/2026", "new")) == (422, "ambiguous")
    assert refusal(await send(user, workbook(S=[["b"]])[:-100])) == (422, "unreadable")
    assert (await rows(user), ok(await user.api.get("/tables"))) == before


async def test_a_file_that_needs_too_much_memory_is_refused():
    limits, job = Limits(max_table_file_memory_bytes=200_000_000), {"name": "", "options": {}}
    file = Spooled.of(b"," * 40_000_000)
    with closing(file.spool), pytest.raises(SabarError, match="SABAR_MAX_TABLE_FILE_MEMORY_BYTES"):
        await _convert_in_subprocess(job, file, limits)


async def test_a_run_becomes_a_row_without_its_credentials(user):
    nodes = one_step(type="transform", value="Hi {event.body.who}")
    await user.publish(nodes)
    body = {"who": "Zoé", "max_tokens": 5, "apiKey": "k-1", "db": [{"password": "p-1", "id": 2}]}
    run = (await user.run(body))["id"]
    added = ok(await user.api.post("/tables/t/runs", json={"run": run, "expected": True}))
    kept = {"who": "Zoé", "max_tokens": 5, "db": [{"id": 2}], "expected": "Hi Zoé"}
    assert (added["row"]["run"], added["left_out"]) == (run, ["apiKey", "password"])

    failed = {"run": (await user.run("Hello"))["id"]}
    expecting = failed | {"expected": True}
    assert refusal(await user.api.post("/tables/t/runs", json=expecting)) == (409, "conflict")
    ok(await user.api.post("/tables/t/runs", json=failed))
    assert await cells(user) == [kept, {"input": "Hello"}]

    ok(await user.api.delete(f"/runs/{run}"))
    assert [row["run"] for row in await rows(user)] == [None, failed["run"]]


async def test_deleting_a_table_that_a_workflow_evaluates_warns(author):
    await evaluations.put_table(author, [{"text": "a", "expected": "A"}])
    await author.publish(evaluations.echoing())
    assert "flow" in (await author.api.delete("/tables/cases")).headers["sabar-warning"]
