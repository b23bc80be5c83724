"""Read one page of a folder's new mail, so that no one mail can hold up the rest."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from sabar.integrations.imap.cursor import DAY, Cursor
from sabar.integrations.imap.letter import NAMING_HEADERS, Letter, name_of, read_letter
from sabar.integrations.imap.session import Folder, Session
from sabar.sdk import Json, Limits, SabarError

_MB = 1024 * 1024
_PAGE_MAILS, _PAGE_BYTES, _LISTED_MAILS = 100, 8 * _MB, 500
_SEARCHED_UIDS = 50_000
"""A search's answer is one line, of which imaplib takes a megabyte."""
_MOST_FAILED, _RETRIED_AT_ONCE = 100, 3
_MOST_BACKLOG, _CLOCK_SLACK = 1000, 600
_ENCODING_GROWTH = 1.4


class _Postponed(Exception):
    """This mail needs a poll's whole time, so it opens the next page."""


class Reader:
    """`read` moves `cursor`, and fills in the other attributes."""

    cursor: Cursor

    def __init__(
        self,
        session: Session,
        limits: Limits,
        deadline: float,
        reserve_memory: Callable[[int], Awaitable[None]],
    ) -> None:
        self.letters: dict[int, Letter] = {}
        self.notices: dict[str, str] = {}
        """By id, what the trigger's owner should know."""
        self.more = False
        self._session = session
        self._limits = limits
        self._reserve_memory = reserve_memory
        self._clock = asyncio.get_running_loop().time
        seconds = deadline - self._clock()
        self._last_start, self._last_chunk = deadline - seconds * 3 / 4, deadline - seconds / 3
        self._room = min(_PAGE_BYTES, limits.max_file_bytes)

    async def read(self, name: str, stored: Json, *, marks: bool) -> None:
        session, now = self._session, time.time()
        folder = await session.open_folder(name, to_write=marks)
        last, account = await session.last_uid(folder), session.account
        # Two mailboxes may have the same UIDVALIDITY, and a connection can be pointed at another.
        whose = hashlib.sha256(f"{account.base_url} {account.username}".encode()).hexdigest()[:12]
        numbering = f"{whose}:{folder.validity}"
        if stored is None:
            self.cursor = Cursor(numbering=numbering, uid=last, floor=now - _CLOCK_SLACK)
            await self._note_backlog(folder)
            return
        cursor = self.cursor = Cursor.model_validate(stored)
        # A folder that is restored from a backup goes back to UIDs that it has used.
        if cursor.numbering != numbering or (folder.next_uid and last < cursor.uid):
            cursor.renumber(numbering, now)
        if marks and cursor.unmarked:
            await session.mark_read(cursor.unmarked)
        cursor.unmarked = []
        if cursor.uid >= last or await self._read_new(last):
            cursor.caught_up(now)
            await self._retry_failed()

    async def _note_backlog(self, folder: Folder) -> None:
        cursor, session = self.cursor, self._session
        if not folder.count:
            return
        since = datetime.fromtimestamp(cursor.floor - DAY, UTC).date()
        span = f"{max(cursor.uid - _SEARCHED_UIDS, 1)}:{cursor.uid}"
        uids = await session.search("UID", span, "SINCE", since)
        fields = f"BODY.PEEK[HEADER.FIELDS ({' '.join(NAMING_HEADERS)})]"
        found = (await session.fetch(uids[-_MOST_BACKLOG:], "INTERNALDATE", fields)).values()
        if len(uids) > _MOST_BACKLOG:
            cursor.floor = max(cursor.floor, min(map(_arrival, found), default=0) + 1)
        cursor.backlog = [name_of(_body(each)) for each in found if _arrival(each) >= cursor.floor]

    async def _read_new(self, last: int) -> bool:
        """True if it has reached the folder's end."""
        cursor, session = self.cursor, self._session
        through = min(last, cursor.uid + _SEARCHED_UIDS)
        uids = await session.search("UID", f"{cursor.uid + 1}:{through}")
        if len(uids) > _LISTED_MAILS:
            uids, through = uids[:_LISTED_MAILS], uids[_LISTED_MAILS - 1]
        dates = await session.fetch(uids, "INTERNALDATE") if cursor.renumbered_at else {}
        for uid in uids:
            if uid in dates and cursor.is_old(_arrival(dates[uid])):
                self._pass_over()
            elif self._is_full() or not await self._take_new(uid):
                self.more = True
                return False
            cursor.uid = uid
        cursor.uid, self.more = through, through < last
        return not self.more

    def _is_full(self) -> bool:
        is_late = self._clock() > self._last_start
        return bool(self.letters) and (
            is_late or self._room <= 0 or len(self.letters) >= _PAGE_MAILS
        )

    async def _take_new(self, uid: int) -> bool:
        """False ends the page before this mail."""
        cursor = self.cursor
        try:
            await self._take(uid)
        except _Postponed:
            return False
        except SabarError as error:
            if uid in cursor.failed:
                # Only a second failure lets later mail overtake it.
                cursor.uid, reason = uid, error.failure.message
                self.notices[f"{cursor.numbering}/UID={uid}"] = (
                    f"The server did not give this mail, so each poll asks for it again. {reason}"
                )
            elif len(cursor.failed) < _MOST_FAILED:
                cursor.failed.append(uid)
            elif not self.letters:
                raise
            return False
        return True

    async def _retry_failed(self) -> None:
        failed = self.cursor.failed
        for uid in failed[:_RETRIED_AT_ONCE]:
            if self._is_full():
                return
            try:
                await self._take(uid)
            except (SabarError, _Postponed):
                failed.remove(uid)
                failed.append(uid)
                return

    async def _take(self, uid: int) -> None:
        if found := await self._download(uid):
            raw, cut = found
            letter = await asyncio.to_thread(read_letter, raw, self._limits, cut)
            self._room -= len(raw)
            delivered = letter.delivered_at.timestamp() if letter.delivered_at else time.time()
            if self.cursor.is_old(delivered, letter.name):
                self._pass_over()
            else:
                self.letters[uid] = letter
        if uid in self.cursor.failed:
            self.cursor.failed.remove(uid)

    async def _download(self, uid: int) -> tuple[bytes, str | None] | None:
        """The mail, and why it is not whole. None if it has been deleted."""
        chunks, most = list[bytes](), self._limits.max_file_bytes * _ENCODING_GROWTH
        while not chunks or len(chunks[-1]) == _MB:
            if chunks and self._clock() > self._last_chunk:
                if self.letters:
                    raise _Postponed
                return chunks[0], "The mail came too slowly, so only the start of its text was read"
            part = f"BODY.PEEK[]<{len(chunks) * _MB}.{_MB}>"
            found = (await self._session.fetch([uid], "RFC822.SIZE", part)).get(uid, {})
            if b"RFC822.SIZE" not in found:
                return None
            chunks.append(_body(found))
            # The size that a server states may be only an estimate.
            if max(found[b"RFC822.SIZE"], sum(map(len, chunks))) > most:
                too_large = self._limits.exceeded(
                    "max_file_bytes", "With its attachments, the mail"
                )
                return chunks[0], too_large.failure.message
            await self._reserve(len(chunks[-1]))
        return b"".join(chunks), None

    async def _reserve(self, size: int) -> None:
        """A wait for memory must not pass for a slow server, whose mail would be cut."""
        began = self._clock()
        await self._reserve_memory(size)
        waited = self._clock() - began
        self._last_start, self._last_chunk = self._last_start + waited, self._last_chunk + waited

    def _pass_over(self) -> None:
        self.notices[f"UIDVALIDITY {self.cursor.numbering}"] = (
            "The server numbered the folder's mail afresh. For a day, old mail that is moved into "
            "the folder starts no run"
        )


def _arrival(fetched: dict[bytes, Json]) -> float:
    date = fetched.get(b"INTERNALDATE")
    return float(date.timestamp()) if date else time.time()


def _body(fetched: dict[bytes, Json]) -> bytes:
    body = next((value for key, value in fetched.items() if key.startswith(b"BODY[")), None)
    return body if isinstance(body, bytes) else b""
