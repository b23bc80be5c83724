"""Read the documents of commits in pages of a few megabytes."""

from collections.abc import AsyncIterator, Iterator, Sequence

from sabar.runtime.storage.blobs import INLINE_BYTES
from sabar.runtime.storage.database import Document, Scoped, Table

PAGE_BYTES = 8 * 1024 * 1024
_SURE_TO_FIT = PAGE_BYTES // INLINE_BYTES
_MOST = 1000
_IN_ORDER = [("_id", 1)]


def commit_id(run: str, seq: int) -> str:
    return f"{run}/{seq:09d}"


def seq_of(document: Document) -> int:
    return int(document["_id"].rpartition("/")[2])


def commits_after(run: str, seq: int) -> Document:
    return {"_id": {"$gt": commit_id(run, seq), "$lt": f"{run}/~"}}


async def documents_after(commits: Scoped, run: str, seq: int) -> AsyncIterator[Document]:
    """A short log takes one query. For a long one, the sizes are read before the commits."""
    page = await commits.find(commits_after(run, seq), sort=_IN_ORDER, limit=_SURE_TO_FIT)
    more = len(page) == _SURE_TO_FIT
    for document in page:
        yield document
    while more:
        seq, fields = seq_of(page[-1]), {"size": {"$bsonSize": "$$ROOT"}}
        sizes = await commits.find(commits_after(run, seq), fields, sort=_IN_ORDER, limit=_MOST)
        more = len(sizes) == _MOST
        for length in _page_lengths(sizes):
            page = await commits.find(commits_after(run, seq), sort=_IN_ORDER, limit=length)
            if not page:  # The run has been erased.
                return
            for document in page:
                yield document
            seq = seq_of(page[-1])


def _page_lengths(sizes: Sequence[Document]) -> Iterator[int]:
    length = size = 0
    for each in sizes:
        if length and size + each["size"] > PAGE_BYTES:
            yield length
            length = size = 0
        length, size = length + 1, size + each["size"]
    if length:
        yield length


async def some_documents(table: Table, ids: Sequence[str]) -> dict[str, Document]:
    """Read commits of any runs, by id. Past a page's worth, the rest are left out."""
    cursor = table.unscoped.find({"_id": {"$in": list(ids)}}, batch_size=10_000)
    found: dict[str, Document] = {}
    size = 0
    while size <= PAGE_BYTES and (page := await cursor.to_list(4 * _SURE_TO_FIT)):
        for document in page:
            found[document["_id"]] = document
            size += len(document["facts"])
    if size > PAGE_BYTES:
        await cursor.close()
    return found
