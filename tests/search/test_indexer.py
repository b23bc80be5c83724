"""Crashes, races and limits, a step at a time."""

import asyncio

import pytest

from sabar.contracts.documents import Query
from sabar.contracts.failures import SabarError
from sabar.contracts.values import FileRef
from sabar.runtime.storage import documents as store
from sabar.runtime.storage.blobs import File
from sabar_api.document_uploads import DocumentFile
from sabar_api.wiring import document_uploads
from sabar_tool_executor import main
from sabar_tool_executor.search import indexer
from tests.support.bare import ORG, Crash, bare_platform, crash_once, running
from tests.support.documents import search_command
from tests.support.waiting import until

TEXT = "".join(f"# Part {n}\nNote {n}.\n" for n in range(200)).encode()


async def add(platform, name="a.md", content=TEXT):
    async def pieces():
        yield content

    file = DocumentFile(name, "text/plain", pieces)
    return await document_uploads(platform).add(ORG, "flow", file, None)


async def held(platform):
    """How many parts, vectors and files are stored."""
    documents = platform.documents
    tables = documents.parts, documents.vectors, platform.database.table("blobs.files")
    return [await table.unscoped.count_documents({}) for table in tables]


async def find(platform, text, timeout=60):
    query = Query(text=text, limit=1, sources=("documents", "files"))
    return await main.search_service(platform).for_call(search_command(ORG, timeout)).find(query)


@pytest.fixture
def reads(monkeypatch):
    """The names of the files read. Each read first awaits `reads.meanwhile`."""

    class Reads(list):
        async def meanwhile(self): ...

    seen, real = Reads(), indexer.read_parts

    async def read_parts(file, limits):
        seen.append(file.name)
        await seen.meanwhile()
        return await real(file, limits)

    monkeypatch.setattr(indexer, "read_parts", read_parts)
    return seen


async def test_two_replicas_read_each_file_once_even_past_the_lease(platform, reads):
    reads.meanwhile = lambda: asyncio.sleep(2.5 * platform.settings.lease_seconds)
    for name in ("a.md", "b.md"):
        await add(platform, name)
    async with running(main.indexer(platform).run, main.indexer(platform).run):
        assert (await find(platform, "150")).notices == ()
    assert (sorted(reads), await held(platform)) == (["a.md", "b.md"], [8, 0, 2])


async def test_a_crash_after_some_parts_is_finished_by_another_replica(platform, monkeypatch):
    file = await add(platform)
    monkeypatch.setattr(indexer, "_PARTS_AT_ONCE", 1)
    crash_once(monkeypatch, platform.documents.parts, "insert_each", after=True)
    with pytest.raises(Crash):
        await main.indexer(platform).index_next()
    early = await find(platform, "3", timeout=0.1)
    assert early.passages == ()
    assert early.notices == ("'a.md' was not searched. It is still being indexed",)
    await until(main.indexer(platform).index_next)
    assert (await platform.documents.get(ORG, "flow", file)).passages == 200
    assert await held(platform) == [4, 0, 1]


async def test_a_file_removed_while_it_is_read_leaves_nothing(platform, reads):
    file = await add(platform)
    reads.meanwhile = lambda: platform.documents.forget(ORG, [file])
    await main.indexer(platform).index_next()
    assert (reads, await held(platform)) == (["a.md"], [0, 0, 0])


async def test_a_removal_that_was_cut_short_is_finished(platform, monkeypatch):
    file = await add(platform)
    await main.indexer(platform).index_next()
    await platform.documents.vectors.of(ORG).insert({"file": file})
    monkeypatch.setattr(store, "_SWEEP_SECONDS", 0)
    crash_once(monkeypatch, platform.documents, "purge")
    with pytest.raises(Crash):
        await platform.documents.forget(ORG, [file])
    assert (await find(platform, "150")).passages == ()
    await main.indexer(platform).index_next()
    assert await held(platform) == [0, 0, 0]
    assert await platform.documents.records.unscoped.count_documents({}) == 0


async def test_a_replacement_that_was_cut_short_is_finished(platform, monkeypatch):
    await add(platform, content=b"Old")
    await main.indexer(platform).index_next()
    crash_once(monkeypatch, platform.documents, "keep_latest")
    with pytest.raises(Crash):
        await add(platform, content=b"Newer")
    await main.indexer(platform).index_next()
    [document] = (await platform.documents.page(ORG, "flow", None, 10)).items
    assert (document.size, await held(platform)) == (5, [1, 0, 1])


async def texts(platform):
    found = await find(platform, "open", timeout=0.1)
    return [passage.text for passage in found.passages], " ".join(found.notices)


async def test_the_old_text_is_searched_until_the_new_is_ready_even_past_a_crash(
    platform, monkeypatch, reads
):
    await add(platform, content=b"Open at nine")
    await main.indexer(platform).index_next()
    await add(platform, content=b"Open at ten")
    found, notices = await texts(platform)
    assert found == ["Open at nine"]
    assert "the latest is still being indexed" in notices
    crash_once(monkeypatch, platform.documents, "keep_latest")
    with pytest.raises(Crash):
        await main.indexer(platform).index_next()
    assert await texts(platform) == (["Open at ten"], "")
    await until(main.indexer(platform).index_next)
    assert (len(reads), await held(platform)) == (2, [1, 0, 1])


@pytest.mark.parametrize(
    ("later", "left"),
    [([b"Open at ten", b"\0\1"], "Open at ten"), ([b"Open at ten", b"Open"], "Open")],
)
async def test_of_uploads_in_a_row_the_last_readable_one_wins(platform, later, left):
    await add(platform, content=b"Open")
    await main.indexer(platform).index_next()
    for content in later:
        await add(platform, content=content)
    while await main.indexer(platform).index_next():
        pass
    assert (await texts(platform))[0] == [left]


async def test_removing_a_document_that_is_being_replaced_removes_both(platform):
    await add(platform, content=b"Open at nine")
    await main.indexer(platform).index_next()
    await add(platform, content=b"Open at ten")
    [document] = (await platform.documents.page(ORG, "flow", None, 10)).items
    await platform.documents.remove(ORG, "flow", document)
    assert await held(platform) == [0, 0, 0]


async def test_a_document_of_the_last_release_opens_and_is_read_again_if_uploaded_again(platform):
    old = await add(platform)
    await main.indexer(platform).index_next()
    await platform.documents.records.of(ORG).update_all({}, {"$unset": {"reader": 1, "notes": 1}})
    assert (await platform.documents.get(ORG, "flow", old)).status == "ready"
    assert (await find(platform, "150")).passages
    new = await add(platform)
    await main.indexer(platform).index_next()
    assert old != new == await add(platform)


async def test_a_file_that_the_run_made_is_indexed_once_and_can_be_forgotten(platform, reads):
    file = await platform.blobs.put(ORG, "r1", "file", File(TEXT, "made.md", "text/markdown"))
    async with running(main.indexer(platform).run):
        for found in await asyncio.gather(*(find(platform, "150") for _ in range(3))):
            assert found.passages[0].place == "section “Part 150”, lines 301-302"
    await platform.documents.forget("another", [file])
    assert (reads, await held(platform)) == (["made.md"], [4, 0, 1])
    await platform.documents.forget(ORG, [file])
    assert await held(platform) == [0, 0, 0]


async def test_nothing_of_a_file_that_is_gone_is_kept(platform):
    await platform.documents.add(ORG, FileRef(file="f", name="cv.pdf", content_type="", size=1))
    await main.indexer(platform).index_next()
    assert "cv.pdf" not in str(await platform.documents.records.of(ORG).find({}))


async def test_the_limits_on_documents_and_on_a_search_are_named(servers):
    limits = {"max_documents": 2, "max_search_passages": 300, "search_cache_bytes": 1}
    async with bare_platform(servers, **limits) as platform, running(main.indexer(platform).run):
        for name, content in (("a.md", b"Old"), ("b.md", TEXT), ("a.md", TEXT)):
            await add(platform, name, content)
        with pytest.raises(SabarError, match=r"2 documents \(SABAR_MAX_DOCUMENTS"):
            await add(platform, "c.md")
        found = await find(platform, "150")
        assert len(found.passages) == 1
        assert "SABAR_MAX_SEARCH_PASSAGES" in found.notices[0]
