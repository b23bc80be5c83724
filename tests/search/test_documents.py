import asyncio

from sabar.contracts.limits import MB
from tests.support.documents import names, pdf, search, searcher, upload
from tests.support.user import ok, refusal

ROUTE = "/workflows/flow/documents"


async def listed(user):
    return [(each["name"], each["status"]) for each in ok(await user.api.get(ROUTE))["items"]]


async def test_a_form_is_taken_and_the_list_has_pages(librarian):
    for name in ("b.txt", "../a.txt"):
        ok(await librarian.api.post(ROUTE, params={"wait": True}, files={"file": (name, b"Hi")}))
    first = ok(await librarian.api.get(ROUTE, params={"limit": 1}))
    rest = ok(await librarian.api.get(ROUTE, params={"cursor": first["next"]}))
    found = [(each["name"], each["passages"]) for each in first["items"] + rest["items"]]
    assert found == [("a.txt", 1), ("b.txt", 1)]


async def test_the_same_name_replaces_and_the_same_content_is_not_indexed_again(librarian):
    first = await upload(librarian, "hours.txt", b"We open at nine")
    assert await upload(librarian, "hours.txt", b"We open at nine") == first
    await search(librarian, "open")
    await upload(librarian, "hours.txt", b"We open at ten")
    result, _ = await search(librarian, "open")
    assert [each["text"] for each in result["passages"]] == ["We open at ten"]
    assert await listed(librarian) == [("hours.txt", "ready")]
    assert (await librarian.api.get(f"/files/{first['id']}")).status_code == 404


async def test_an_unreadable_upload_leaves_the_good_document_of_its_name(librarian):
    content = pdf("We open at nine")
    good = await upload(librarian, "hours.pdf", content)
    for cut in (100, 200):
        bad = await upload(librarian, "hours.pdf", content[:cut])
        assert (bad["status"], bad["kept_earlier"]) == ("failed", True)
    result, _ = await search(librarian, "open")
    assert [each["text"] for each in result["passages"]] == ["We open at nine"]
    assert "the latest could not be read" in result["notices"][0]
    assert ok(await librarian.api.get(ROUTE))["items"] == [
        good | {"replacement_error": bad["error"]}
    ]

    ok(await librarian.api.delete(f"{ROUTE}/{bad['id']}"))
    assert ok(await librarian.api.get(ROUTE))["items"] == [good]
    await upload(librarian, "hours.pdf", content[:100])
    assert await upload(librarian, "hours.pdf", content) == good


async def test_an_empty_or_truncated_file_leaves_the_good_document(librarian):
    content = b'{"hours": ["We open at nine", "We close at five"]}'
    good = await upload(librarian, "hours.json", content)
    for cut, cause in ((0, "It is empty"), (30, "Its end is missing")):
        form = {"file": ("hours.json", content[:cut])}
        bad = ok(await librarian.api.post(ROUTE, params={"wait": True}, files=form))
        assert (bad["error"].partition(".")[0], bad["kept_earlier"]) == (cause, True)
    assert [each["id"] for each in ok(await librarian.api.get(ROUTE))["items"]] == [good["id"]]


async def test_an_upload_replaces_only_the_document_that_it_names(librarian):
    async def send(content, replaces):
        params = {"file_name": "a.txt", "replaces": replaces, "wait": True}
        return await librarian.api.post(ROUTE, params=params, content=content)

    first = ok(await send(b"One", ""))
    assert ok(await send(b"One", "")) == first
    assert refusal(await send(b"Two", "")) == (409, "already_exists")
    second = ok(await send(b"Two", first["id"]))
    assert refusal(await send(b"Three", first["id"])) == (409, "already_exists")
    assert ok(await librarian.api.get(ROUTE))["items"] == [second]
    rivals = await asyncio.gather(*(send(text, second["id"]) for text in (b"Four", b"Five")))
    assert 409 in [each.status_code for each in rivals]


async def test_either_reading_of_a_cut_word_is_found_and_notes_reach_the_model(librarian):
    await upload(librarian, "a.pdf", pdf("A third-\nparty tool", "An eco-\nconscious plan"))
    noted = await upload(librarian, "b.txt", "CafÃ© crÃ¨me".encode())
    for query, page in {"party": 1, "thirdparty": 1, "conscious": 2, "ecoconscious": 2}.items():
        result, _ = await search(librarian, query)
        assert [each["place"] for each in result["passages"]] == [f"page {page}"]
    assert result["notices"] == [f"'b.txt': {noted['notes'][0]}"]


async def test_a_removed_document_is_found_no_more(librarian):
    document = await upload(librarian, "hours.txt", b"We open at nine")
    assert names((await search(librarian, "open"))[0]) == ["hours.txt"]
    ok(await librarian.api.delete(f"{ROUTE}/{document['id']}"))
    assert names((await search(librarian, "open"))[0]) == []
    assert refusal(await librarian.api.get(f"{ROUTE}/{document['id']}")) == (404, "not_found")
    entries = ok(await librarian.api.get("/audit"))["items"]
    actions = {each["action"] for each in entries if each["details"].get("name") == "hours.txt"}
    assert actions == {"document.added", "document.removed"}


async def test_a_new_workflow_does_not_inherit_a_deleted_ones_documents(librarian):
    await upload(librarian, "hours.txt", b"We open at nine")
    ok(await librarian.api.delete("/workflows/flow"))
    await librarian.publish(searcher())
    assert await listed(librarian) == []


async def test_refusals(librarian):
    post, named = librarian.api.post, {"file_name": "a.txt"}
    missing = await post("/workflows/nope/documents", params=named, content=b"Hi")
    assert refusal(missing) == (404, "not_found")
    assert "file_name" in (await post(ROUTE, content=b"Hi")).json()["detail"]
    assert refusal(await post(ROUTE, params=named)) == (422, "invalid_request")
    assert refusal(await post(ROUTE, params=named, content=bytes(51 * MB))) == (413, "too_large")
    assert await listed(librarian) == []


async def test_a_copy_has_its_own_documents_and_a_repeat_adds_none(librarian):
    await upload(librarian, "hours.txt", b"We open at nine")
    await upload(librarian, "broken.pdf", pdf("Closed")[:100])
    ok(await librarian.api.put("/workflows/twin", content="format: 1\nnodes: {}\n"))
    route, seen = "/workflows/twin/documents", []
    for _ in range(2):
        ok(await librarian.api.post(f"{route}/copy", json={"original": "flow"}))
        seen += [each["id"] for each in ok(await librarian.api.get(route))["items"]]
    assert seen == [seen[0]] * 2
    ok(await librarian.api.delete("/workflows/flow"))
    copy = ok(await librarian.api.get(f"{route}/{seen[0]}", params={"wait": True}))
    assert (copy["name"], copy["status"]) == ("hours.txt", "ready")
    assert (await librarian.api.get(f"/files/{seen[0]}")).content == b"We open at nine"
    gone = await librarian.api.post(f"{route}/copy", json={"original": "flow"})
    assert gone.status_code == 404
