"""Erasing ended runs, in steps that any replica can repeat.

1. A last commit seals the log. A retry would take the same place, so only one of the two wins.
2. The summary and those of its children get an `erase_at`, by which a sweeper takes over.
3. Every store drops what it has, and the summary becomes a marker with no content.
4. An hour later the stores are asked again, and the marker and the log's empty commits go.

Without that hour, a late message or a stale cache would find no log and begin the run anew.
"""

import time
from collections.abc import Sequence
from dataclasses import replace

from sabar.contracts.conversations import Thread
from sabar.contracts.runs import ENDED
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.erasure.stored_data import FILE_STORES, STORES, Erasure
from sabar.runtime.storage.database import Document

BATCH = 100
LEASE_SECONDS = 60
MARKER_SECONDS = 3600
FIELDS = dict.fromkeys(
    ("org", "order", "seq", "status", "parent", "workflow", "conversation", "turn", "files", "was"),
    1,
)
IS_OVER: Document = {"status": {"$in": list(ENDED)}}


def any_of(ids: Sequence[str]) -> Document:
    # With the condition of the partial indexes on `parent` and `files`.
    return {"$in": list(ids), "$gt": ""}


class Eraser:
    def __init__(self, platform: Platform, org: str) -> None:
        self._platform = platform
        self._org = org
        self._runs = platform.summaries.table.of(org)
        self._latest = platform.summaries.table.latest(org)

    async def erase(self, runs: Sequence[Document]) -> list[str]:
        """With their descendants. Gives those that had not been retried meanwhile."""
        sealed = await self._platform.log.seal(self._org, {run["_id"]: run["seq"] for run in runs})
        if not sealed:
            return []
        runs, children = [run for run in runs if run["_id"] in sealed], {"parent": any_of(sealed)}
        await self.mark({"_id": {"$in": sealed}})
        await self.mark(children)
        await self._clear(runs)
        marker = {"status": "cancelled", "erased": True, "erase_at": time.time() + MARKER_SECONDS}
        was = {"workflow": "$workflow", "conversation": "$conversation"}
        steps = [{"$project": {"org": 1, "format": 1, "was": was}}, {"$set": marker}]
        await self._runs.update_all({"_id": {"$in": sealed}, "erased": None}, steps)
        await self.erase_all(children)
        return sealed

    async def erase_all(self, query: Document) -> None:
        """Of the runs that are marked, those that have ended."""
        query, retried = query | IS_OVER | {"erase_at": {"$ne": None}}, list[str]()
        while runs := await self._latest.find(
            query | {"_id": {"$nin": retried}}, FIELDS, limit=BATCH
        ):
            retried += {run["_id"] for run in runs}.difference(await self.erase(runs))

    async def mark(self, query: Document) -> None:
        """From here on, each of these runs will be erased once it has ended."""
        due = {"$set": {"erase_at": time.time() + LEASE_SECONDS}}
        await self._runs.update_all(query | {"erase_at": None}, due)

    async def finish(self, markers: Sequence[Document]) -> None:
        """A call that was still at work during the erasing may have stored something since."""
        ids = [marker["_id"] for marker in markers]
        await self._clear([{"_id": marker["_id"], **marker["was"]} for marker in markers])
        await self._platform.log.delete(self._org, ids)
        await self._runs.delete({"_id": {"$in": ids}, "erased": True})

    async def unfinished_under(self, runs: Sequence[str]) -> dict[str, str]:
        """Their descendants that are still at work, each with the run that it descends from."""
        roots, unfinished = {run: run for run in runs}, dict[str, str]()
        while roots:
            found = await self._latest.find(
                {"parent": any_of([*roots])}, {"parent": 1, "status": 1}
            )
            roots = {child["_id"]: roots[child["parent"]] for child in found}
            unfinished |= {c["_id"]: roots[c["_id"]] for c in found if c["status"] not in ENDED}
        return unfinished

    async def erase_uploads(self, files: Sequence[str]) -> None:
        """Those that no run has as an attachment."""
        if unused := list(set(files) - await self._attached(files)):
            for store in FILE_STORES:
                await store(self._platform, Erasure(self._org, [], unused, [], []))

    async def _clear(self, runs: Sequence[Document]) -> None:
        blobs, ids = self._platform.blobs, [run["_id"] for run in runs]
        files = await blobs.held_by(self._org, ids, [f for r in runs for f in r.get("files", ())])
        shared = await self._attached(files)
        await blobs.disown(self._org, list(shared))
        gone = Erasure(self._org, ids, [file for file in files if file not in shared], [], [])
        gone = await self._with_conversations(replace(gone, released=list(shared)), runs)
        for store in STORES:
            await store(self._platform, gone)

    async def _attached(self, files: Sequence[str]) -> set[str]:
        """To a run that stays."""
        query = {"files": any_of(files), "erase_at": None}
        return set(files).intersection(await self._latest.distinct("files", query) if files else ())

    async def _with_conversations(self, gone: Erasure, runs: Sequence[Document]) -> Erasure:
        emptied, shortened = list[Thread](), list[Thread]()
        turns = [(Thread.model_validate(run), run) for run in runs if run.get("conversation")]
        for thread in {thread for thread, _ in turns}:
            stays = await self._latest.get(thread.model_dump() | {"erase_at": None}, {"_id": 1})
            (shortened if stays else emptied).append(thread)
        for thread, run in turns:
            if run.get("turn") == 1 and thread in shortened:
                await self._platform.conversations.drop_title(self._org, thread)
        return replace(gone, emptied=emptied, shortened=shortened)
