"""Run one search: choose its files, rank their passages, and say what was left out."""

import asyncio
import time
from collections.abc import Callable, Sequence

from sabar.contracts import subjects
from sabar.contracts.documents import Passage, Query, SearchResults
from sabar.contracts.messages import Message, RunAction
from sabar.contracts.transcript import Usage
from sabar.contracts.values import FileRef
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.runs.files import CallFiles
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.documents import Documents, by_name
from sabar_tool_executor.search.embeddings import SearchEmbeddings
from sabar_tool_executor.search.index_cache import IndexCache, Vectors
from sabar_tool_executor.search.ranking import Part, rank
from sabar_tool_executor.search.terms import folded

_NO_TEXT = ("image/", "audio/", "video/")
_FIELDS = {"_id": 0} | dict.fromkeys(
    ("file", "name", "status", "passages", "error", "notes", "workflow", "uploaded_at"), 1
)
_POLL_SECONDS = 0.1
_MOST_NAMED = 20
_MOST_NOTES = 5
# Shares of the call's timeout. What is not done by then is left out, so that there is an answer.
_INDEXED_BY, _EMBEDDING_BEGUN_BY, _EMBEDDED_BY = 0.4, 0.6, 0.85


class SearchQuery:
    def __init__(
        self,
        documents: Documents,
        files: CallFiles,
        bus: Bus,
        settings: Settings,
        cache: IndexCache,
        command: RunAction,
        charge: Callable[[Usage], None],
    ) -> None:
        self._documents = documents
        self._files = files
        self._bus = bus
        self._settings = settings
        self._cache = cache
        self._command = command
        self._charge = charge
        self._began = time.monotonic()
        self._notices: list[str] = []

    async def find(self, query: Query) -> SearchResults:
        names = self._searchable(await self._records(query))
        parts = await self._cache.parts(self._command.org, list(names))
        if not parts:
            return SearchResults(passages=(), notices=tuple(self._notices))
        query_vector, vectors = None, Vectors()
        if query.embeddings:
            times = self._at(_EMBEDDING_BEGUN_BY), self._at(_EMBEDDED_BY)
            embeddings = SearchEmbeddings(
                self._documents,
                self._bus,
                self._settings.lease_seconds,
                self._cache,
                self._command,
                query.embeddings,
                times,
                self._charge,
            )
            query_vector, vectors = await embeddings.of(query.text, parts)
            if lacking := sum(len(p.lengths) for p in parts if (p.file, p.number) not in vectors):
                why = (
                    embeddings.failure.message if embeddings.failure else "They are being embedded"
                )
                self._notices.append(f"Passages searched by keywords only: {lacking:,}. {why}")
        best = await asyncio.to_thread(rank, parts, query.text, query_vector, vectors, query.limit)
        read = await asyncio.gather(*(self._passage(*each, names) for each in best))
        return SearchResults(passages=tuple(filter(None, read)), notices=tuple(self._notices))

    def _at(self, share: float) -> float:
        return self._began + share * self._command.timeout

    async def _records(self, query: Query) -> list[Document]:
        """The records of the files to search, once they are indexed or time is up."""
        command, wanted = self._command, folded(query.name.strip())
        table = self._documents.records.of(command.org)
        found: list[Document] = []
        if "files" in query.sources:
            at_hand = await self._files.at_hand()
            found += await self._queue_for_indexing([f for f in at_hand if _may_hold_text(f)][::-1])
        if "documents" in query.sources:
            found += await table.find({"workflow": command.about.workflow}, _FIELDS)
        records = {each["file"]: each for each in found if wanted in folded(each["name"])}
        if not records:
            there = ", ".join(f"'{each['name']}'" for each in found[:_MOST_NAMED])
            self._notices.append(
                f"No file's name holds '{query.name}'. Among the files: {there}"
                if found
                else "There is no file to search"
            )
        while time.monotonic() < self._at(_INDEXED_BY) and (
            pending := [file for file, each in records.items() if each["status"] == "indexing"]
        ):
            await asyncio.sleep(_POLL_SECONDS)
            changed = {"file": {"$in": pending}, "status": {"$ne": "indexing"}}
            records |= {each["file"]: each for each in await table.find(changed, _FIELDS)}
        return _latest_versions([each for each in records.values() if each["status"] != "removed"])

    async def _queue_for_indexing(self, files: Sequence[FileRef]) -> list[Document]:
        documents, org = self._documents, self._command.org
        query = {"file": {"$in": [each.file for each in files]}}
        stored = await documents.records.of(org).find(query, _FIELDS) if files else []
        known = {each["file"]: each for each in stored}
        for file in files:
            if file.file not in known:
                await documents.add(org, file)
                await self._bus.hint(subjects.INDEX_DUE, Message())
                known[file.file] = {"file": file.file, "name": file.name, "status": "indexing"}
        return [known[each.file] for each in files if known[each.file]["status"] != "removed"]

    def _searchable(self, records: Sequence[Document]) -> dict[str, str]:
        """Each file's name, by its id."""
        limits = self._settings
        names, left_out, noted, room = {}, [], [], limits.max_search_passages
        for record in records:
            if record["status"] == "ready" and record["passages"] <= room:
                names[record["file"]] = record["name"]
                room -= record["passages"]
                noted += [f"'{record['name']}': {note}" for note in record.get("notes", ())]
                continue
            why = record.get("error", "It is still being indexed")
            if record["status"] == "ready":
                why = str(limits.exceeded("max_search_passages", "With it, the search"))
            left_out.append(f"'{record['name']}' was not searched. {why}")
        self._notices += left_out[:_MOST_NAMED]
        if unnamed := left_out[_MOST_NAMED:]:
            self._notices.append(f"More files that were not searched: {len(unnamed):,}")
        self._notices += noted[:_MOST_NOTES]
        return names

    async def _passage(self, part: Part, row: int, names: dict[str, str]) -> Passage | None:
        """None if its file has just been removed."""
        stored = await self._documents.parts.of(self._command.org).get(
            {"file": part.file, "number": part.number},
            {"passages": {"$slice": [row, 1]}, "file": 1},
        )
        if stored is None:
            return None
        [(place, text)] = stored["passages"]
        return Passage(file=part.file, name=names[part.file], place=place, text=text)


def _latest_versions(records: Sequence[Document]) -> list[Document]:
    """The run's files, and of each document the latest upload that can be searched."""
    chosen = [each for each in records if "workflow" not in each]
    for uploads in by_name(each for each in records if "workflow" in each).values():
        ready = next((each for each in uploads if each["status"] == "ready"), uploads[0])
        if ready is not uploads[0]:
            why = "could not be read" if "error" in uploads[0] else "is still being indexed"
            note = f"An earlier version was searched, since the latest {why}"
            ready = ready | {"notes": [note, *ready.get("notes", ())]}
        chosen.append(ready)
    # At the limit on passages, the run's files and then the oldest documents go first.
    return sorted(chosen, key=lambda each: each["uploaded_at"] if "workflow" in each else 0)


def _may_hold_text(file: FileRef) -> bool:
    return not file.content_type.startswith(_NO_TEXT)
