import asyncio

import pytest

from tests.support.user import ok, refusal


@pytest.fixture
async def grid(user):
    """Two row ids, and two column ids."""
    ok(await user.api.put("/tables/t", json={"rows": [{"a": 1, "b": "42"}, {"a": 1.0}]}))
    page = ok(await user.api.get("/tables/t/grid"))
    return *(row["id"] for row in page["rows"]), *page["table"]["column_ids"].values()


async def cells(user):
    return [row["cells"] for row in ok(await user.api.get("/tables/t/rows"))["items"]]


def edit(user, *changes, **rows):
    named = [dict(zip(("row", "column", "before", "after"), each, strict=True)) for each in changes]
    return user.api.post("/tables/t/edits", json={"cells": named, **rows})


async def test_an_edit_follows_a_renamed_column_and_makes_nothing_again(user, grid):
    first, second, a, b = grid
    changes = {"rename": {"a": "z"}, "remove": ["b"], "add": ["b"]}
    ok(await user.api.patch("/tables/t/columns", json=changes))
    ok(await edit(user, (first, a, "1", "2"), add=[{a: "3"}]))
    ok(await user.api.delete(f"/tables/t/rows/{second}"))
    fine = (first, a, "2", "9")
    assert refusal(await edit(user, fine, (first, b, None, "5"))) == (404, "not_found")
    assert refusal(await edit(user, fine, add=[{b: "5"}])) == (404, "not_found")
    assert refusal(await edit(user, fine, (second, a, "1.0", "5"))) == (404, "not_found")
    assert refusal(await edit(user, fine, add=[{a: "{"}])) == (400, "malformed_json")
    assert refusal(await edit(user, fine, add=[{}] * 10_000)) == (422, "limit_exceeded")
    assert await cells(user) == [{"z": 2}, {"z": 3}]


async def test_an_edit_over_someone_elses_changes_nothing(user, grid):
    first, second, a, b = grid
    refused = ok(await edit(user, (first, a, "1", "2"), (first, b, None, "3"), add=[{}]))
    assert refused == {"added": [], "conflicts": [{"row": first, "column": b, "found": '"42"'}]}
    assert ok(await edit(user, remove={first: {a: "1"}}))["conflicts"] == refused["conflicts"]
    assert await cells(user) == [{"a": 1, "b": "42"}, {"a": 1.0}]
    for _ in range(2):
        done = ok(await edit(user, (first, b, '"42"', None), remove={second: {a: "1.0"}}))
        assert (done["conflicts"], await cells(user)) == ([], [{"a": 1}])


async def test_of_edits_at_once_to_one_cell_one_is_made(user, grid):
    first, _, a, _ = grid
    replies = await asyncio.gather(*(edit(user, (first, a, "1", str(n))) for n in range(2, 8)))
    [won] = [n for n, r in enumerate(replies, 2) if r.is_success and not r.json()["conflicts"]]
    assert (await cells(user))[0]["a"] == won


async def test_typed_text_is_read_or_asked_about(user, grid):
    first, second, a, b = grid

    def read(text, row=first, column=a, **more):
        body = {"text": text, "row": row, "column": column, **more}
        return user.api.post("/tables/t/typed", json=body)

    async def stored(*given, **more):
        return ok(await read(*given, **more))["rows"][0][0]["stored"]

    assert ok(await read("1,234"))["ambiguity"]["meanings"] == {"point": 1234, "comma": 1.234}
    assert await stored("1,234", decimal="point") == "1234"
    assert await stored("1,234", as_text=True) == '"1,234"'
    assert await stored("03/04/2026\n25/12/2026", pasted=True) == '"2026-04-03"'
    assert (await stored("42", first, b), await stored("42", second, b)) == ("42", '"42"')
    assert refusal(await read("1\t2\t3", pasted=True)) == (422, "invalid_request")
    assert ok(await read("1\t2\t", pasted=True))["columns"] == [a, b]
