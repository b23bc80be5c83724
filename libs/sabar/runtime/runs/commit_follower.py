"""Read a growing log one commit at a time, and go on from the same place after an error."""

from collections.abc import AsyncIterator

from sabar.runtime.storage.commits.nodes import KeptValues
from sabar.runtime.storage.run_log import Commit, RunLog


class CommitFollower:
    def __init__(self, log: RunLog, org: str, run: str) -> None:
        self._log = log
        self._org, self._run = org, run
        self._seq = 0
        self._kept: KeptValues | None = None
        self._pieces = 0
        """How many it has given of the commit after `_seq`."""
        self._reading: AsyncIterator[Commit] | None = None

    async def next(self) -> Commit | None:
        """Give the next commit or piece of one. None if there is no more for now."""
        reading, self._reading = self._reading or self._unread(), None
        if commit := await anext(reading, None):
            self._reading, self._pieces = reading, self._pieces + 1
            if commit.is_last_piece:
                self._seq, self._kept, self._pieces = commit.seq, commit.kept, 0
        return commit

    async def _unread(self) -> AsyncIterator[Commit]:
        given = self._pieces
        async for commit in self._log.read(self._org, self._run, self._seq, self._kept):
            if (given := given - 1) < 0:
                yield commit
